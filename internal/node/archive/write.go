package archive

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

const holderWord = "archive"

// NewHolder names an owner's next archive. Its end is random, since a leader that was deposed may have left one with that number.
func NewHolder(owner proto.NodeID, number int) string {
	return fmt.Sprintf("%s%s%d_%08x", wire.PrefixOf(owner), holderWord, number, rand.Uint32())
}

// NumberOf is the number that NewHolder was given, if that made the holder.
func NumberOf(holder string) (number int, ok bool) {
	_, rest, _ := strings.Cut(holder, "-"+holderWord)
	digits, _, _ := strings.Cut(rest, "_")
	number, err := strconv.Atoi(digits)
	return number, err == nil
}

// Job is an ended job, whole.
type Job struct {
	Row
	Saved ledger.SavedJob
}

// Ended is when the job did, in Unix nanoseconds.
func (r *Row) Ended() int64 { return r.Status.Submitted.UnixNano() + int64(r.Status.Elapsed) }

// Batch is an archive that has yet to be stored.
type Batch struct {
	// Summary lacks its Jobs, since some may be forgotten before the batch is stored.
	Summary            ledger.Archive
	labels, rows, jobs []byte
}

// Encode reorders the jobs, of which there must be some.
func Encode(number int, holder string, jobs []Job) *Batch {
	slices.SortFunc(jobs, func(a, b Job) int { return compareCursors(&a.Status, &b.Status) })
	header := slices.Clip(fmt.Appendf(nil, headerText, formatVersion))
	b := &Batch{Summary: summarize(jobs), labels: header, rows: header, jobs: header}
	b.Summary.Number, b.Summary.Holder = number, holder
	labelled := map[label]bool{}
	for i := range jobs { // plain fields cannot fail
		row := jobs[i].Row
		row.Offset = int64(len(b.jobs))
		b.jobs, _ = jobs[i].Saved.MarshalMsg(b.jobs)
		row.Size = int64(len(b.jobs)) - row.Offset
		b.rows, _ = row.MarshalMsg(b.rows)
		s := &row.Status
		if l := (label{s.Name, s.Command, s.Tenant, s.State, s.Counts.Failures() > 0}); !labelled[l] {
			labelled[l] = true
			b.labels, _ = l.MarshalMsg(b.labels)
		}
	}
	return b
}

func summarize(jobs []Job) ledger.Archive {
	a := ledger.Archive{Oldest: jobs[0].Status.Submitted.UnixNano(), Newest: jobs[len(jobs)-1].Status.Submitted.UnixNano()}
	var keys []string
	for i := range jobs {
		row := &jobs[i].Row
		if row.Retain == 0 {
			a.Ended = max(a.Ended, row.Ended())
		} else {
			a.Expires = max(a.Expires, row.Ended()+int64(row.Retain))
		}
		a.States |= 1 << row.Status.State
		a.Failures = a.Failures || row.Status.Counts.Failures() > 0
		if row.Key != "" {
			keys = append(keys, row.Key)
		}
	}
	a.Keys = FilterOf(keys)
	return a
}

// Put returns once the archive is finished in a store. After an error it may be called again.
func (b *Batch) Put(ctx context.Context, to store.Peer) error {
	for blob, data := range map[string][]byte{jobsBlob: b.jobs, rowsBlob: b.rows, labelsBlob: b.labels} {
		if _, err := store.Put(ctx, to, store.Name{Holder: b.Summary.Holder, Blob: blob}, data); err != nil {
			return err
		}
	}
	return nil
}
