package client

import (
	"context"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// A reading fetches the stored output and the files of so many results at once, or fewer if their output reaches fillBytes.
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

// takesOutput reports whether the reading puts a command's output into its result.
func (j *Job) takesOutput(p *job.Process) bool {
	return p != nil && !j.leaveOutput && (j.opts.OnOutput == nil || p.Stored && !p.Chunked) // or else its caller has all of the output
}

func (j *Job) takesFiles(r *job.Result) bool {
	return j.opts.OnReturned != nil && r.Made != nil && r.Made.Files != nil
}

func (j *Job) mustFetch(r *job.Result) bool {
	return j.takesOutput(r.Process) && r.Process.Stored || j.takesFiles(r)
}

// complete gives a command's result its output, and reports false if that or the task's files have yet to be fetched.
func (j *Job) complete(r *job.Result, at *placement) bool {
	switch fetched := j.fetched[r.Index]; {
	case fetched != nil:
		*r = *fetched
		delete(j.fetched, r.Index)
	case j.mustFetch(r):
		return false
	case j.takesOutput(r.Process):
		r.Process.Cut(at.conn.maxOutput)
	}
	return true
}

// fetchAhead completes the first few results that are held back. It fails only if the very first of them does.
func (j *Job) fetchAhead(ctx context.Context, at *placement) error {
	results := j.toFetch(int64(at.conn.maxOutput))
	failures := make([]error, len(results))
	var fetching sync.WaitGroup
	for i := range results {
		fetching.Go(func() { failures[i] = j.fetch(ctx, at, &results[i]) })
	}
	fetching.Wait()
	if j.fetched == nil {
		j.fetched = map[int]*job.Result{}
	}
	for i := range results {
		if failures[i] == nil {
			j.fetched[results[i].Index] = &results[i]
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failures[0]
}

// fetch persists while the link lives, since a store that does not answer is then no reason to run the task again.
func (j *Job) fetch(ctx context.Context, at *placement, r *job.Result) (err error) {
	if j.takesOutput(r.Process) {
		err = at.conn.whileLinked(ctx, func(ctx context.Context) error { return at.conn.fill(ctx, at.id, r) })
	}
	if err == nil && j.takesFiles(r) {
		err = at.conn.whileLinked(ctx, func(ctx context.Context) error { return j.opts.OnReturned(ctx, at.conn.blobs, at.id, r) })
	}
	return err
}

// toFetch is as many of the held results as are fetched at once.
func (j *Job) toFetch(maxOutput int64) (results []job.Result) {
	var bytes int64
	for _, m := range j.held {
		for data := m.Data; len(data) > 0; {
			var r job.Result
			var err error
			if data, err = r.UnmarshalMsg(data); err != nil || len(results) == fillResults || bytes >= fillBytes {
				return results
			}
			if !j.mustFetch(&r) || j.fetched[r.Index] != nil {
				continue
			}
			if len(results) > 0 && r.Made.Replaces() {
				return results
			}
			results = append(results, r)
			if p := r.Process; j.takesOutput(p) {
				bytes += min(maxOutput, p.StdoutSize) + min(maxOutput, p.StderrSize)
			}
		}
	}
	return results
}
