package results

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// spillFormat is the first byte of a spill's blob. A job.Log follows it.
const spillFormat = 1

// History is a job's results so far, in memory and in the store. It is read without the lock.
type History struct {
	JobID string
	Log   job.Log
	Blobs store.Peer
}

// History is that of a job.
func (st *Store) History(r *Record) *History { return &History{st.ID(r), r.log.Clone(), st.keeper} }

// spillName needs no term, since only committed results are spilled, and those are the same under every leader.
func spillName(jobID string, s job.Spill) store.Name {
	return store.Name{Holder: jobID, Blob: fmt.Sprintf("results-%d-%d", s.First, s.End)}
}

func encodeSpill(part *job.Log) []byte {
	data, _ := part.MarshalMsg([]byte{spillFormat}) // plain fields cannot fail
	return data
}

func decodeSpill(data []byte) (*job.Log, error) {
	if len(data) == 0 || data[0] != spillFormat {
		return nil, fmt.Errorf("they are not of format %d", spillFormat)
	}
	var part job.Log
	_, err := part.UnmarshalMsg(data[1:])
	return &part, err
}

// Load reads the results of one spill.
func (h *History) Load(ctx context.Context, s job.Spill) (*job.Log, *job.Error) {
	var part *job.Log
	data, err := store.Get(ctx, h.Blobs, spillName(h.JobID, s), 0, math.MaxInt64)
	if err == nil {
		part, err = decodeSpill(data)
	}
	if err == nil {
		return part, nil
	}
	code := job.NotFound // and not JobLost, on which a client would run the job again elsewhere
	if ctx.Err() != nil || errors.Is(err, job.Unavailable) {
		code = job.Unavailable
	}
	return nil, job.Errorf(code, "cannot read results %d to %d of job %s: %v", s.First+1, s.End, h.JobID, err)
}

// Each visits the results in memory, and then each spill that is wanted when its turn comes.
func (h *History) Each(ctx context.Context, wanted func(*job.Spill) bool, visit func(*job.Log)) *job.Error {
	visit(&h.Log)
	for _, s := range h.Log.Spilled {
		if !wanted(&s) {
			continue
		}
		part, err := h.Load(ctx, s)
		if err != nil {
			return err
		}
		visit(part)
	}
	return nil
}

// Find is as that of a log.
func (h *History) Find(ctx context.Context, states []job.State, first, limit int) (indexes []int, _ *job.Error) {
	err := h.Each(ctx, func(s *job.Spill) bool {
		return s.HasAny(states) && s.Highest >= first && (len(indexes) < limit || s.Lowest < indexes[limit-1])
	}, func(part *job.Log) {
		indexes = append(indexes, part.Find(states, first, limit)...)
		slices.Sort(indexes)
		indexes = indexes[:min(limit, len(indexes))]
	})
	return indexes, err
}

// IndexOf is as that of a log.
func (h *History) IndexOf(ctx context.Context, id string) (index int, found bool, _ *job.Error) {
	err := h.Each(ctx, func(*job.Spill) bool { return !found }, func(part *job.Log) { index, found = part.IndexOf(id) })
	return index, found, err
}

// Complete is as that of a log.
func (h *History) Complete(ctx context.Context, tasks []job.TaskStatus, withOutput bool) *job.Error {
	return h.Each(ctx, func(s *job.Spill) bool {
		return slices.ContainsFunc(tasks, func(t job.TaskStatus) bool {
			return t.Result.State == job.Unknown && s.Lowest <= t.Result.Index && t.Result.Index <= s.Highest
		})
	}, func(part *job.Log) { part.Complete(tasks, withOutput) })
}

// Peek gives some encoded results after so many, and how many before them are no longer retained.
func (h *History) Peek(ctx context.Context, after int) (encoded []byte, skipped int, _ *job.Error) {
	cursor := job.Cursor{Next: max(after, h.Log.First())}
	skipped = cursor.Next - after
	s, spilled := h.Log.SpillOf(cursor.Next)
	if !spilled {
		return h.Log.Read(&cursor), skipped, nil
	}
	part, err := h.Load(ctx, s)
	if err != nil {
		return nil, 0, err
	}
	// All of the spill goes at once, so that it is loaded once. A very large result goes alone, to fit a frame.
	for cursor.Next < s.End {
		more := part.Read(&cursor)
		if len(encoded) > 0 && len(more) > spillBytes {
			break
		}
		encoded = append(encoded, more...)
	}
	return encoded, skipped, nil
}
