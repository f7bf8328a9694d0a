package scheduler

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// sharedLedger is the state that the journal builds on each of its peers. A snapshot is the last job's
// number, the count of jobs, and then each as a MessagePack byte string. The count of retries follows,
// and the two numbers of each. Then come the archives, as the jobs do. Format 1 ends with the jobs.
type sharedLedger struct {
	mu     sync.Mutex
	ledger ledger.Ledger
	// onForgetting, unless it is nil, is called when some holder may no longer be wanted.
	onForgetting func()
}

type snapshot struct {
	lastJob     proto.JobID
	jobs        []ledger.SavedJob
	lastArchive int
	archives    []ledger.Archive
	retries     ledger.Retries
}

func (l *sharedLedger) Apply(data []byte) error {
	var batch ledger.Batch
	if _, err := batch.UnmarshalMsg(data); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(batch.Entries, freesRoom) {
		l.noteForgetting()
	}
	return l.ledger.Apply(&batch)
}

func freesRoom(e ledger.Entry) bool {
	return e.Kind == ledger.Forgotten || e.Kind == ledger.ArchiveExpired || e.Kind == ledger.JobEnded
}

func (l *sharedLedger) noteForgetting() {
	if l.onForgetting != nil {
		l.onForgetting()
	}
}

// hasForgotten is never true too early, even on a peer that is behind.
func (l *sharedLedger) hasForgotten(id proto.JobID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.HasForgotten(id)
}

// isDoneWith is likewise.
func (l *sharedLedger) isDoneWith(id proto.JobID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.IsDoneWith(id)
}

// hasForgottenArchive is likewise.
func (l *sharedLedger) hasForgottenArchive(number int, holder string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.HasForgottenArchive(number, holder)
}

func (l *sharedLedger) copy() snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return snapshot{l.ledger.LastJob, l.ledger.Jobs(), l.ledger.LastArchive, l.ledger.Archives(), maps.Clone(l.ledger.Retries)}
}

func (l *sharedLedger) Snapshot() io.WriterTo { return l.copy() }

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
	write(appendRetries(nil, s.retries))
	write(msgp.AppendInt(msgp.AppendInt(nil, s.lastArchive), len(s.archives)))
	for i := range s.archives {
		encoded, _ = s.archives[i].MarshalMsg(encoded[:0]) // plain fields cannot fail
		write(msgp.AppendBytes(nil, encoded))
	}
	return written, err
}

func appendRetries(b []byte, retries ledger.Retries) []byte {
	b = msgp.AppendInt(b, len(retries))
	for _, number := range slices.Sorted(maps.Keys(retries)) {
		b = msgp.AppendUint64(msgp.AppendUint64(b, uint64(number)), uint64(retries[number]))
	}
	return b
}

func readRetries(r *msgp.Reader, into *ledger.Ledger) error {
	count, err := r.ReadInt()
	if errors.Is(err, io.EOF) {
		return nil
	}
	for ; err == nil && count > 0; count-- {
		var number, retry uint64
		if number, err = r.ReadUint64(); err == nil {
			retry, err = r.ReadUint64()
		}
		into.PutRetry(proto.JobID(number), proto.JobID(retry))
	}
	return err
}

func (l *sharedLedger) Restore(from io.Reader) error {
	r := msgp.NewReader(from)
	lastJob, err := r.ReadUint64()
	if err != nil {
		return err
	}
	restored := ledger.Ledger{LastJob: proto.JobID(lastJob)}
	count, err := r.ReadInt()
	for ; err == nil && count > 0; count-- {
		var j ledger.SavedJob
		var encoded []byte
		encoded, err = r.ReadBytes(nil)
		if err == nil {
			_, err = j.UnmarshalMsg(encoded)
		}
		restored.Put(j)
	}
	if err == nil {
		err = readRetries(r, &restored)
	}
	if err == nil {
		err = restoreArchives(r, &restored)
	}
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ledger = restored
		l.noteForgetting()
	}
	return err
}

func restoreArchives(r *msgp.Reader, into *ledger.Ledger) error {
	if _, err := r.R.Peek(1); errors.Is(err, io.EOF) { // format 1
		return nil
	}
	last, err := r.ReadInt()
	if err != nil {
		return err
	}
	into.SetLastArchive(last)
	count, err := r.ReadInt()
	for ; err == nil && count > 0; count-- {
		var a ledger.Archive
		var encoded []byte
		encoded, err = r.ReadBytes(nil)
		if err == nil {
			_, err = a.UnmarshalMsg(encoded)
		}
		into.PutArchive(a)
	}
	return err
}
