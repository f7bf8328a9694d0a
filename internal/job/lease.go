package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

//msgp:vartuple Lease LeaseState LeasedSlot

const (
	// MaxLeaseSlots keeps the addresses of a gang's hosts within what Linux allows for one variable.
	MaxLeaseSlots = 2048
	// DefaultGrace is how long a lease has to give a slot back.
	DefaultGrace = 30 * time.Second
)

// Lease has a job take slots all at once, and keep them. Its tasks run in those, and nowhere else.
type Lease struct {
	// Gang takes a slot for each task, and starts them together. The other fields are for an open job.
	Gang  bool
	Slots int
	Func  string        // that its workers must have; empty for commands
	Grace time.Duration // DefaultGrace if zero
	TTL   time.Duration // it ends unless it is renewed so often; zero for never
}

// IsGang reports whether the job's tasks start together.
func (s *Spec) IsGang() bool { return s.Lease != nil && s.Lease.Gang }

// SetGang reads the choice that users write.
func (s *Spec) SetGang(gang bool) {
	if s.Lease = nil; gang {
		s.Lease = &Lease{Gang: true}
	}
}

// Slot is the one of its job's lease in which the task runs.
func (t *Task) Slot() int {
	if t.Overrides == nil {
		return 0
	}
	return t.Overrides.Slot
}

// checkLease says what is wrong with a job that has one, or nothing.
func (s *Spec) checkLease() string {
	l := s.Lease
	if l == nil {
		return ""
	}
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"speculate", s.Speculate}, {"replicas", s.Replicas > 1}, {"opportunistic", s.Opportunistic}, {"max_running", s.MaxRunning > 0}, {"halt", s.HaltAfter > 0},
		{"qos", s.QoS != nil}, {"prefer", len(s.Prefer) > 0}, {"prefer_spread", s.Spread.Soft}, {"prefer_together", s.Together.Soft},
		{"yield: " + s.Yield, s.Yield == YieldSuspend || s.Yield == YieldRestart},
		{"delay", !l.Gang && s.Timing != nil}, {"retries", !l.Gang && s.Retries > 0}, {"key", !l.Gang && s.Key != ""}, {"durable", !l.Gang && s.Durable},
	} {
		if field.set {
			return fmt.Sprintf("%s: its slots are taken together and kept, so it cannot have %s; leave that out", l.Noun(), field.name)
		}
	}
	switch {
	case l.Gang:
	case l.Slots < 1 || l.Slots > MaxLeaseSlots:
		return fmt.Sprintf("slots: a lease has from 1 to %d; take several for more", MaxLeaseSlots)
	case len(l.Func) > MaxName:
		return "func: it is over 1024 bytes; shorten it"
	case l.Grace < 0 || l.Grace > time.Hour:
		return "grace: it must be between 0 and an hour"
	case l.TTL < 0 || l.TTL > MaxDuration:
		return "ttl: it must be between 0 and a year"
	case !s.AtMostOnce:
		return "lease: its tasks cannot run elsewhere, so it must have on_lost: fail"
	}
	return ""
}

// Noun is what users call it.
func (l *Lease) Noun() string {
	if l.Gang {
		return "gang"
	}
	return "lease"
}

// CheckLeased refuses tasks that cannot run in the slots of the job's lease. The first has the given index.
func (s *Spec) CheckLeased(first int, tasks []Task) *Error {
	if s.Lease.Gang && len(tasks) > MaxLeaseSlots {
		return Errorf(TooLarge, "job: gang: it has over %d tasks; give each more slots instead", MaxLeaseSlots)
	}
	for i := range tasks {
		if problem := s.checkLeasedTask(&tasks[i], &tasks[0]); problem != "" {
			return Errorf(Invalid, "job: tasks[%d]%s", first+i, problem)
		}
	}
	return nil
}

func (s *Spec) checkLeasedTask(t, first *Task) string {
	l, o := s.Lease, cmp.Or(t.Overrides, &Overrides{})
	switch {
	case t.Order != nil && l.Gang:
		return ".after: the tasks of a gang start together; leave it out"
	case t.Order != nil:
		return ".after: the tasks of a slot run in the order in which they are added; leave it out"
	case o.Retries != nil || len(o.Prefer) > 0:
		return fmt.Sprintf(": a task of a %s has no retries or prefer of its own; leave those out", l.Noun())
	case l.Gang && (t.Func != first.Func || !slices.Equal(s.ResourcesOf(t), s.ResourcesOf(first)) || !sameConstraints(s.RequireOf(t), s.RequireOf(first))):
		return ": the tasks of a gang must have the same func, require and resources; set those for the job"
	case l.Gang:
	case o.Require != nil || o.Resources != nil:
		return ": a task has what its slot has; set require and resources for the lease"
	case o.Slot < 0 || o.Slot >= l.Slots:
		return fmt.Sprintf(": there is no slot %d; those of the lease are numbered from 0 to %d", o.Slot, l.Slots-1)
	}
	return ""
}

// LeaseState is a lease as its holder sees it.
type LeaseState struct {
	Version int // rises with each change
	Granted bool
	Ended   string       // why it holds nothing any more, and never will; or empty
	Waiting string       // why it has not been granted
	Slots   []LeasedSlot // by number; none until it is granted
	TTL     time.Duration
}

// LeasedSlot is one slot of a lease.
type LeasedSlot struct {
	State  SlotState
	Worker string
	Host   string
	Due    time.Duration // how soon a recalled one is lost
	Why    string        // it is recalled, or was lost
}

// SlotState is where a slot of a lease stands.
type SlotState uint8

// A slot is gone from SlotReturned on.
const (
	SlotHeld SlotState = iota
	SlotRecalled
	SlotReturned
	SlotLost
)

func (s SlotState) String() string {
	return [...]string{"held", "recalled", "returned", "lost"}[min(s, SlotLost)]
}

// Gone reports whether no task can run in the slot any more.
func (s SlotState) Gone() bool { return s >= SlotReturned }
