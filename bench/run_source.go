package bench

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// request is a job to send.
type request struct {
	name  string // in a mix
	spec  job.Spec
	tasks []job.Task
	body  []byte        // the user's own JSON, or nil
	model *workload.Job // what it was made from otherwise
}

// source is the jobs of a load test: a workload's, or the user's own.
type source struct {
	jobs      []workload.Job
	estimates []time.Duration
	own       *mix
	cutoff    time.Duration // zero leaves the jobs without a class
	skipped   int
}

func newSource(w *Workload, cfg RunConfig) (s *source, err error) {
	s = &source{cutoff: cfg.Cutoff}
	if own := cfg.ownJobs(); len(own) > 0 {
		s.own, err = newMix(own, cfg.Seed)
		return s, err
	}
	s.jobs, s.skipped = w.jobs, w.skipped
	if slices.ContainsFunc(s.jobs, func(j workload.Job) bool { return len(j.Require)+len(j.Resources) > 0 }) {
		return nil, job.Errorf(job.Invalid, "workload: its jobs ask for the resources of a list of nodes, so it can only be simulated")
	}
	if cfg.Speedup != 0 {
		if s.jobs, err = workload.Scaled(s.jobs, cfg.Speedup); err != nil {
			return nil, err
		}
	}
	if last := s.jobs[len(s.jobs)-1].Due; !cfg.paced() && cfg.Warmup > last {
		return nil, job.Errorf(job.Invalid, "warmup: it must be between 0 and %v, when the last job is due", last)
	}
	if s.cutoff == 0 {
		s.cutoff = cutoffOf(s.jobs, *cmp.Or(cfg.Reserve, new(float64(proto.DefaultReserve))))
	}
	s.estimates, err = workload.Estimates(s.jobs, cmp.Or(cfg.Estimates, "exact"), cfg.Seed)
	return s, err
}

// request makes the nth job, starting the workload again after its last.
func (s *source) request(n int) *request {
	if s.own != nil {
		return s.own.draw(n)
	}
	n %= len(s.jobs)
	j := &s.jobs[n]
	r := &request{model: j, spec: job.Spec{Estimate: s.estimates[n], Tenant: j.Tenant}, tasks: make([]job.Task, len(j.Tasks))}
	for i, length := range j.Tasks {
		task := &r.tasks[i]
		task.Func, task.Input = "sleep", strconv.AppendQuote(nil, length.String())
		if j.After != nil {
			task.ID, task.Order = strconv.Itoa(i), new(job.Order)
			for _, parent := range j.After[i] {
				task.Order.After = append(task.Order.After, strconv.Itoa(parent))
			}
		}
	}
	return r
}

// json is the job as the HTTP API takes it.
func (r *request) json() ([]byte, error) {
	if r.body != nil {
		return r.body, nil
	}
	type task struct {
		ID    string          `json:"id,omitempty"`
		Func  string          `json:"func"`
		Input json.RawMessage `json:"input"`
		After []string        `json:"after,omitempty"`
	}
	view := struct {
		Estimate string `json:"estimate,omitempty"`
		Tenant   string `json:"tenant,omitempty"`
		Tasks    []task `json:"tasks"`
	}{Tenant: r.spec.Tenant}
	if r.spec.Estimate > 0 {
		view.Estimate = r.spec.Estimate.String()
	}
	for _, t := range r.tasks {
		view.Tasks = append(view.Tasks, task{t.ID, t.Func, t.Input, t.After()})
	}
	return json.Marshal(view)
}
