package node

import (
	"bytes"
	"io"
	"sync"

	"github.com/tinylib/msgp/msgp"

	coreledger "github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// ledger is the state that the journal builds on each of its peers. A snapshot is the last job's
// number, the count of jobs, and then each as a MessagePack byte string.
type ledger struct {
	mu sync.Mutex
	coreledger.Ledger
}

type snapshot struct {
	lastJob proto.JobID
	jobs    []coreledger.SavedJob
}

func (l *ledger) Apply(data []byte) error {
	var batch coreledger.Batch
	if _, err := batch.UnmarshalMsg(data); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Ledger.Apply(&batch)
}

func (l *ledger) copy() snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return snapshot{l.LastJob, l.Jobs()}
}

func (l *ledger) Snapshot() io.WriterTo { return l.copy() }

func (s snapshot) WriteTo(w io.Writer) (written int64, err error) {
	write := func(data []byte) {
		if err == nil {
			var n int64
			n, err = bytes.NewReader(data).WriteTo(w)
			written += n
		}
	}
	write(msgp.AppendInt(msgp.AppendUint64(nil, uint64(s.lastJob)), len(s.jobs)))
	var encoded []byte
	for i := 0; i < len(s.jobs) && err == nil; i++ {
		encoded, err = s.jobs[i].MarshalMsg(encoded[:0])
		write(msgp.AppendBytesHeader(nil, uint32(len(encoded))))
		write(encoded)
	}
	return written, err
}

func (l *ledger) Restore(from io.Reader) error {
	r := msgp.NewReader(from)
	lastJob, err := r.ReadUint64()
	if err != nil {
		return err
	}
	restored := coreledger.Ledger{LastJob: proto.JobID(lastJob)}
	count, err := r.ReadInt()
	for ; err == nil && count > 0; count-- {
		var j coreledger.SavedJob
		var encoded []byte
		if encoded, err = r.ReadBytes(nil); err == nil {
			_, err = j.UnmarshalMsg(encoded)
		}
		restored.Put(j)
	}
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.Ledger = restored
	}
	return err
}
