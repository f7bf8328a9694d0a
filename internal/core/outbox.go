package core

import (
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Time is a reading of one node's own clock. It never crosses a link.
type Time = time.Duration

// Never is the time of a wake-up that is not needed.
const Never Time = math.MaxInt64

// Message is a pointer to one of the structs in messages.go that nodes send each other.
type Message interface {
	MarshalMsg([]byte) ([]byte, error)
	UnmarshalMsg([]byte) ([]byte, error)
}

// Envelope is a message on its way.
type Envelope struct {
	To      NodeID
	Message Message
}

// Delivery is the one result of a task.
type Delivery struct {
	Job    *Job
	Result job.Result
}

// Outbox collects the effects of events, for the shell to carry out.
type Outbox struct {
	Sends []Envelope

	Results        []Delivery
	Ended          []*Job // their last results are in Results or came before
	Mishaps        []Mishap
	Entries        []Entry
	FlagChanged    bool
	ProfileChanged bool
	UsageChanged   bool
	Plan           *PlanRequest

	Starts           []*Attempt
	Kills            []*Attempt
	OccupancyChanged bool
}

// Reset empties the outbox, and keeps its memory.
func (o *Outbox) Reset() {
	empty(&o.Sends)
	empty(&o.Results)
	empty(&o.Ended)
	empty(&o.Mishaps)
	empty(&o.Entries)
	empty(&o.Starts)
	empty(&o.Kills)
	if o.Plan != nil {
		o.Plan = nil
	}
	o.FlagChanged, o.ProfileChanged, o.UsageChanged, o.OccupancyChanged = false, false, false, false
}

// empty writes nothing where an event has left a slice alone, as it does most.
func empty[T any](s *[]T) {
	if len(*s) > 0 {
		*s = emptied(*s)
	}
}

func (o *Outbox) send(to NodeID, m Message) { o.Sends = append(o.Sends, Envelope{to, m}) }

// emptied keeps a scratch slice for reuse, unless one burst has made it huge.
func emptied[T any](s []T) []T {
	if cap(s) > 1<<14 {
		return nil
	}
	clear(s)
	return s[:0]
}
