package job

import (
	"fmt"
	"time"
)

//msgp:vartuple Origin Changes RetryPlan

// Origin ties a retry to the jobs before it, which have the same owner. It is never changed in place.
type Origin struct {
	Of    uint64 // the number of the job whose tasks it took up
	First uint64 // that of the job in which they first ran
	// Indexes has the tasks' places in the first job. A retry keeps their order.
	Indexes Bits
}

// Next is the origin of a retry of some tasks of a job that has this origin, or none.
// Their indexes are in order.
func (o *Origin) Next(number uint64, indexes []int) *Origin {
	next, inFirst := &Origin{Of: number, First: number}, func(index int) int { return index }
	if o != nil {
		next.First, inFirst = o.First, o.Indexes.ranked()
	}
	for _, index := range indexes {
		next.Indexes.add(max(0, inFirst(index)))
	}
	return next
}

// Trace gives tasks, which are in order, their indexes in the first job. A nil origin gives none.
func (o *Origin) Trace(tasks []TaskStatus) {
	if o == nil {
		return
	}
	inFirst := o.Indexes.ranked()
	for i := range tasks {
		tasks[i].FirstIndex = new(inFirst(tasks[i].Result.Index))
	}
}

// Retriable reports whether a job that has ended with these counts may have tasks for a retry.
// Every task of a retry has had a setback already, so it is owed until it succeeds, even if it was cancelled.
func (s *Spec) Retriable(c *Counts) bool {
	return c.Failures() > 0 || s.Origin != nil && c.Succeeded < c.Total
}

// RetryPlan is what a retry would take up.
type RetryPlan struct {
	Job     string // whose tasks: the latest retry, or else the job itself
	Tasks   int
	Skipped int // of those
}

// Changes is what a retry does otherwise than its job. It holds for all tasks, also those with settings of their own.
type Changes struct {
	Resources []Amount // each replaces the amount of its name, and zero lifts that; other resources stay
	Timeout   *time.Duration
	Retries   *int
}

// SetResource takes an amount as Resources.SetText does.
func (c *Changes) SetResource(name, text string) error {
	var parsed Resources
	if err := parsed.SetText(name, text); err != nil {
		return err
	}
	if len(c.Resources) == 2*MaxResources { // enough to lift all, and to set as many others
		return fmt.Errorf("there are over %d kinds; name fewer", MaxResources)
	}
	c.Resources = append(c.Resources, Amount{name, parsed.Of(name)})
	return nil
}

// Apply changes a job and its tasks. It leaves checking the outcome to the job's admission.
func (c *Changes) Apply(spec *Spec, tasks []Task) {
	spec.Resources = c.applyTo(spec.Resources)
	if c.Timeout != nil {
		spec.Timeout = *c.Timeout
	}
	if c.Retries != nil {
		spec.Retries = *c.Retries
	}
	for _, task := range tasks {
		o := task.Overrides
		if o == nil {
			continue
		}
		if o.Resources != nil {
			o.Resources = c.applyTo(o.Resources)
		}
		if c.Timeout != nil {
			o.Timeout = nil
		}
		if c.Retries != nil {
			o.Retries = nil
		}
	}
}

func (c *Changes) applyTo(r Resources) Resources {
	for _, a := range c.Resources {
		r = r.With(a.Name, a.Count)
	}
	return r
}
