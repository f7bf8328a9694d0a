package worker

import "github.com/harrier-sched/harrier/internal/job"

// stock is a part of the worker.
type stock struct {
	slots     int
	resources job.Resources
	gpus      gpus
}

// stockWithout is all of the worker but what the attempts that match have.
func stockWithout(c *capacity, attempts []*Attempt, match func(*Attempt) bool) stock {
	rest := stock{c.total, c.resources, newGPUs(c.resources.Of(job.GPU))}
	for _, a := range attempts {
		if match(a) {
			rest.slots, rest.resources = rest.slots-a.Slots(), rest.resources.Plus(a.Resources(), -1)
			rest.gpus.add(a, -1)
		}
	}
	return rest
}

// fits is how many of the slots that a lease wants fit beside so many reserved ones.
func (s *stock) fits(l *lease, reserved int) int {
	kind := l.terms.Kind
	return min(l.want, kind.Fits(max(0, s.slots-reserved), s.resources), s.gpus.places(kind.Amounts().Of(job.GPU)))
}

// inOpenLease reports whether a slot is held by a lease that may never end.
func (a *Attempt) inOpenLease() bool {
	return a.tenancy != nil && a.tenancy.lease.granted && a.tenancy.lease.terms.Open && !a.tenancy.ended
}

// mayStay reports whether an attempt may never free its slot by itself. One that waits for a job may be waiting for a lease.
func (a *Attempt) mayStay() bool { return a.waiting || a.inOpenLease() }

// lendsTo reports whether a lease may have the attempt's slot and CPU, as any nested job may.
func (a *Attempt) lendsTo(l *lease) bool { return a.waiting && a.Depth < l.terms.Depth }

// allot divides what is sure to come free between the leases that gather, in their order.
func allot(gathering []*lease, c *capacity, attempts []*Attempt) {
	likely, sureForAll := stockWithout(c, attempts, (*Attempt).inOpenLease), stockWithout(c, attempts, (*Attempt).mayStay)
	var given stock
	keptOut := 0
	for _, l := range gathering {
		kind, reserved, sure := l.terms.Kind, c.share.Reserved, sureForAll
		if l.terms.Borrows {
			reserved = 0
		}
		if l.terms.Depth > 0 {
			withLent := stockWithout(c, attempts, func(a *Attempt) bool { return a.mayStay() && !a.lendsTo(l) })
			sure.slots, sure.resources = withLent.slots, sure.resources.With(job.CPU, withLent.resources.Of(job.CPU))
		}
		// A later lease could be in an earlier one's way with its fractions of GPUs, or with what it borrows, which counts against the general slots.
		left := stock{sure.slots - given.slots, sure.resources.Plus(given.resources, -1), sure.gpus}
		if given.resources.Of(job.GPU) > 0 {
			left.resources = left.resources.With(job.GPU, 0)
		}
		l.sure, l.allotted = sure.fits(l, reserved), left.fits(l, max(reserved, keptOut))
		l.reach = max(l.sure, likely.fits(l, reserved))
		if l.allotted > 0 {
			given.slots, given.resources = given.slots+l.allotted*kind.Width(), given.resources.Plus(kind.Amounts(), l.allotted)
			keptOut = max(keptOut, reserved)
		}
	}
}
