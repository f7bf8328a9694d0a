package session

import (
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// FetchStall is how long a source may send nothing before it has failed.
	FetchStall = 10 * time.Second
	// fetchTimeout is how long an owner that sends nothing is tried. It allows for an election.
	fetchTimeout = 30 * time.Second

	// locatedBytes is the size from which a file is worth a question to its owner.
	locatedBytes = 1 << 20
	// maxAbsences is how often a source is asked for a blob that it lacks. It may be about to begin its own fetch.
	maxAbsences = 6
	// maxFailedSources is how many workers in a row may fail without having sent a byte.
	maxFailedSources = 16
	maxWrongCopies   = 4
)

var fetchPauses = backoff.Doubling{First: 10 * time.Millisecond, Longest: 500 * time.Millisecond}

// Trouble is how a source has failed.
type Trouble uint8

// The troubles.
const (
	Cut     Trouble = iota // it cannot be reached, or has hung up
	Stalled                // it has sent nothing for FetchStall
	Absent                 // it lacks the blob, or has found its copy damaged
	Wrong                  // the whole has the wrong hash, so the next try starts from the first byte
)

// FetchAction is a kind of FetchStep.
type FetchAction uint8

// The actions.
const (
	FetchLocate FetchAction = iota // send Locate, and pass the answer to Located
	FetchGet                       // read the rest from the Source, and call Failed unless that gives the blob
	FetchGiveUp
)

// FetchStep is what a worker does next for a blob, after a pause.
type FetchStep struct {
	Action FetchAction
	Pause  time.Duration
	Source proto.Source
	Failed proto.NodeID // for the Locate
}

// Fetch chooses whom a worker asks for one blob, and when it gives up. It blames a worker only when a second
// try would not help, since blaming a value's maker has its task run again.
type Fetch struct {
	self    proto.NodeID
	value   bool
	located bool
	source  proto.Source

	pause    time.Duration
	tries    int        // at this source, since it last sent bytes
	failures int        // of sources, since any last sent bytes
	deadline proto.Time // zero unless the owner has been failing since then
	senders  int        // the sources that the bytes so far are from
	sent     bool       // this source is among them
	wrong    int
}

// FetchFile begins with a file that the worker self lacks.
func FetchFile(self proto.NodeID, file proto.Source) (*Fetch, FetchStep) {
	f := &Fetch{self: self, source: file}
	switch {
	case file.Blob.Size >= locatedBytes:
		return f, FetchStep{Action: FetchLocate}
	case file.Worker == self:
		return f, f.turnToOwner()
	}
	return f, FetchStep{Action: FetchGet, Source: file}
}

// FetchValue begins with a value, whose blob only the owner knows.
func FetchValue(self proto.NodeID) (*Fetch, FetchStep) {
	return &Fetch{self: self, value: true}, FetchStep{Action: FetchLocate}
}

// OwesFetched reports whether the owner must be told once the worker has the blob.
func (f *Fetch) OwesFetched() bool { return f.located && f.source.Blob.Size >= locatedBytes }

// Located takes the owner's answer. The Source of the step may be the worker itself, which is Absent unless its cache has the blob.
// It may also be another blob than before, if a value was made again.
func (f *Fetch) Located(answer proto.Located) FetchStep {
	switch {
	case answer.Problem != "":
		return FetchStep{Action: FetchGiveUp}
	case answer.Later:
		return FetchStep{Action: FetchLocate, Pause: f.longerPause()}
	case answer.Source.Blob != f.source.Blob:
		f.senders = 0
	}
	f.located = true
	return f.turnTo(answer.Source)
}

// Failed takes a source's failure, and whether it had sent any bytes in that try.
func (f *Fetch) Failed(now proto.Time, trouble Trouble, progressed bool) FetchStep {
	if progressed {
		f.pause, f.tries, f.failures, f.deadline = 0, 0, 0, 0
		if !f.sent {
			f.sent = true
			f.senders++
		}
	}
	f.tries++
	again := FetchStep{Action: FetchGet, Source: f.source}
	switch {
	case trouble == Wrong:
		alone := f.senders <= 1
		f.senders, f.sent = 0, false
		f.wrong++
		if f.wrong >= maxWrongCopies {
			return FetchStep{Action: FetchGiveUp}
		}
		if !alone || f.source.Worker == 0 {
			return again
		}
	case f.source.Worker == f.self:
	case trouble == Absent && f.tries < maxAbsences && (f.OwesFetched() || f.source.Worker == 0),
		trouble == Cut && f.tries == 1:
		again.Pause = f.longerPause()
		return again
	case f.source.Worker == 0:
		return f.ownerFailed(now, trouble)
	}
	return f.workerFailed()
}

func (f *Fetch) ownerFailed(now proto.Time, trouble Trouble) FetchStep {
	if f.deadline == 0 {
		f.deadline = now + fetchTimeout
	}
	if trouble == Absent || now >= f.deadline {
		return FetchStep{Action: FetchGiveUp}
	}
	return FetchStep{Action: FetchGet, Source: f.source, Pause: f.longerPause()}
}

func (f *Fetch) workerFailed() FetchStep {
	f.failures++
	switch {
	case f.located && f.failures < maxFailedSources:
		return FetchStep{Action: FetchLocate, Failed: f.source.Worker}
	case f.value:
		return FetchStep{Action: FetchGiveUp}
	}
	return f.turnToOwner()
}

// turnToOwner always serves for a file.
func (f *Fetch) turnToOwner() FetchStep { return f.turnTo(proto.Source{Blob: f.source.Blob}) }

func (f *Fetch) turnTo(source proto.Source) FetchStep {
	f.source, f.pause, f.tries, f.sent = source, 0, 0, false
	return FetchStep{Action: FetchGet, Source: source}
}

func (f *Fetch) longerPause() time.Duration {
	f.pause = fetchPauses.After(f.pause)
	return f.pause
}
