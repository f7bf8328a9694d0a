package client

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A reading fetches the stored output of so many results at once, or fewer if that reaches fillBytes.
const (
	fillResults = 8
	fillBytes   = 8 << 20
)

// Fill gives a result, as Peek or Task returns it, as much of its output as its owner's --max-output allows.
func (c *Client) Fill(ctx context.Context, id string, r *job.Result) error {
	if r.Process == nil {
		return nil
	}
	return c.atOwner(ctx, id, func(owner *conn) error { return owner.fill(ctx, id, r) })
}

// fill leaves the result as it was if it fails.
func (s *conn) fill(ctx context.Context, id string, r *job.Result) error {
	p := r.Process
	if p.Stored {
		limit := int64(s.maxOutput)
		stdout, err := s.stored(ctx, store.OutputOf(id, r.Index, r.Attempt, job.Stdout), 0, min(limit, p.StdoutSize))
		if err != nil {
			return err
		}
		stderr, err := s.stored(ctx, store.OutputOf(id, r.Index, r.Attempt, job.Stderr), max(0, p.StderrSize-limit), p.StderrSize)
		if err != nil {
			return err
		}
		p.Stdout, p.Stderr = stdout, stderr
	}
	p.Cut(s.maxOutput)
	return nil
}

func (s *conn) stored(ctx context.Context, name store.Name, offset, end int64) ([]byte, error) {
	all := make([]byte, 0, max(0, end-offset))
	for offset < end {
		data, err := readStored(ctx, s.keeper, name, offset, end)
		if err != nil {
			return nil, err
		}
		all, offset = append(all, data...), offset+int64(len(data))
	}
	return all, nil
}

// LeaveOutput has the results that follow come as Peek gives them, so that stored output is not fetched.
// Only the goroutine that reads them may call it, and that must Close the job in the end.
func (j *Job) LeaveOutput() { j.leaveOutput = true }

// Fill is the client's Fill, for a result that has come after LeaveOutput.
func (j *Job) Fill(ctx context.Context, r *job.Result) error {
	at := j.where.Load()
	if p := r.Process; p != nil && !p.Stored {
		return at.conn.fill(ctx, at.id, r) // which asks nobody
	}
	return j.client.Fill(ctx, at.id, r)
}

// complete gives a command's result its output, and reports false if that has yet to be fetched.
func (j *Job) complete(r *job.Result, at *placement) bool {
	p := r.Process
	switch {
	case j.leaveOutput, j.opts.OnOutput != nil && (p.Chunked || !p.Stored): // its caller has all of the output
	case p.Stored && j.fetched[r.Index] == nil:
		return false
	case p.Stored:
		r.Process = j.fetched[r.Index]
		delete(j.fetched, r.Index)
	default:
		p.Cut(at.conn.maxOutput)
	}
	return true
}

var errLinkLost = errors.New("the link was lost")

// fetchAhead fetches the output of the first few stored results that are held back. It fails only if that of the very first does.
func (j *Job) fetchAhead(ctx context.Context, at *placement) error {
	results := storedAmong(j.held, int64(at.conn.maxOutput))
	failures := make([]error, len(results))
	var fetching sync.WaitGroup
	for i := range results {
		fetching.Go(func() {
			// While the link lives, a store that does not answer is no reason to run the task again.
			failures[i] = persist(ctx, session.Persist(session.FailoverTimeout, false), nil, func() error {
				err := at.conn.fill(ctx, at.id, &results[i])
				if err != nil && at.conn.failure() != nil {
					return errLinkLost
				}
				return err
			})
		})
	}
	fetching.Wait()
	j.fetched = map[int]*job.Process{}
	for i, r := range results {
		if failures[i] == nil {
			j.fetched[r.Index] = r.Process
		}
	}
	if failures[0] == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), at.conn.failure(), failures[0])
}

// storedAmong is as many of the first stored results as are fetched at once.
func storedAmong(messages []*wire.Results, maxOutput int64) (results []job.Result) {
	var bytes int64
	for _, m := range messages {
		for data := m.Data; len(data) > 0; {
			var r job.Result
			var err error
			if data, err = r.UnmarshalMsg(data); err != nil || len(results) == fillResults || bytes >= fillBytes {
				return results
			}
			if p := r.Process; p != nil && p.Stored {
				results, bytes = append(results, r), bytes+min(maxOutput, p.StdoutSize)+min(maxOutput, p.StderrSize)
			}
		}
	}
	return results
}
