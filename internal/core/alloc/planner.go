package alloc

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// joinTimeout is how long an allocation may run before its worker has joined.
	joinTimeout = 3 * time.Minute
	// provenAfter is how long a worker must have been in the cluster to end its site's pauses.
	provenAfter = time.Minute
	// spareTimeout is how long a queued allocation keeps its place with no task for it.
	spareTimeout = 10 * time.Second
	// blindTimeout is how long it does while the cluster does not say what waits.
	blindTimeout = 5 * time.Minute
)

// Config sets a planner up.
type Config struct {
	ID, Name   string // of the allocator
	Sites      []Site
	IDLabel    string // the label in which a worker has the id of its allocation
	MaxWorkers int    // at all sites, with those that are queued, starting or leaving
	MaxQueued  int    // of those, the ones that have yet to join
}

// State is where an allocation stands, as its launcher sees it.
type State uint8

// The states.
const (
	Queued State = iota
	Running
	Ended
	Failed
)

// Allocation is one worker's place: a Slurm job, or an ssh session.
type Allocation struct {
	ID     string
	Site   int
	State  State
	Detail string // why it is queued, or the last words of one that is over
}

// Sight is what the cluster has said at one moment.
type Sight struct {
	Workers []job.Worker
	Waiting []proto.Unserved
	Partial bool // some scheduler has not answered, so more may wait
}

// Event is something for the log.
type Event struct {
	Message    string
	Allocation string
	Detail     string
	Failure    bool
	Pause      time.Duration // until the site's next start
}

// stage is how far an allocation's worker has come.
type stage uint8

const (
	coming stage = iota
	joined
	withdrawn // it was cancelled while it was queued
	overdue   // it was cancelled since it did not join
)

type allocation struct {
	Allocation
	stage    stage
	begun    proto.Time
	since    proto.Time // when it was last queued or out of sight, or when it joined
	neededAt proto.Time
	found    bool // an earlier allocator has asked for it, so its worker may have come and gone
	useful   bool // its worker has run something, or has had nothing to run
}

// Planner follows an allocator's workers from their start to their end.
type Planner struct {
	cfg     Config
	sites   []*site
	all     []*allocation // oldest first
	sight   *Sight        // nil while the cluster is out of reach
	wholeAt proto.Time    // when all schedulers last answered
	typical *site         // the last at which a worker joined
	events  []Event
}

// New knows of no allocation. Tell it what is listed before it decides anything.
func New(cfg Config) *Planner {
	p := &Planner{cfg: cfg}
	for _, given := range cfg.Sites {
		p.sites = append(p.sites, newSite(given))
	}
	return p
}

// Known is the ids of the allocations that have not been listed as over.
func (p *Planner) Known() (ids []string) {
	for _, a := range p.all {
		ids = append(ids, a.ID)
	}
	return ids
}

func (p *Planner) find(id string) *allocation {
	if at := slices.IndexFunc(p.all, func(a *allocation) bool { return a.ID == id }); at >= 0 {
		return p.all[at]
	}
	return nil
}

// Started takes an allocation that was ordered.
func (p *Planner) Started(now proto.Time, a Allocation) { p.add(now, a, "asked for a worker", false) }

func (p *Planner) add(now proto.Time, a Allocation, message string, found bool) {
	p.all = append(p.all, &allocation{Allocation: a, found: found, useful: found, begun: now, since: now, neededAt: now})
	p.events = append(p.events, Event{Message: message, Allocation: a.ID})
}

// Refused takes an order that the launcher could not carry out.
func (p *Planner) Refused(now proto.Time, site int, why string) {
	p.fail(now, &allocation{Allocation: Allocation{ID: p.sites[site].Name, Site: site}, begun: now}, "a worker could not be asked for", why)
}

func (p *Planner) fail(now proto.Time, a *allocation, message, detail string) {
	s := p.sites[a.Site]
	s.fail(now, a.begun, fmt.Sprintf("%s (%s: %s)", message, a.ID, detail))
	p.events = append(p.events, Event{Message: message, Allocation: a.ID, Detail: detail, Failure: true, Pause: s.pause})
}

// Listed takes all of the allocator's allocations that go on, and the known ones that are over.
func (p *Planner) Listed(now proto.Time, list []Allocation) {
	for _, listed := range list {
		a := p.find(listed.ID)
		switch {
		case a == nil && listed.State < Ended:
			p.add(now, listed, "found a worker that was asked for earlier", true)
		case a == nil:
		case listed.State >= Ended:
			a.Allocation = listed
			p.end(now, a)
		default:
			if listed.State == Queued && listed.Detail != a.Detail && listed.Detail != "" {
				p.events = append(p.events, Event{Message: "a worker is queued", Allocation: a.ID, Detail: listed.Detail})
			}
			if a.stage == withdrawn { // it started first, or the order was lost
				a.stage = coming
			}
			if a.stage == coming && a.State == Queued {
				a.since = now
			}
			a.Allocation = listed
		}
	}
	p.all = slices.DeleteFunc(p.all, func(a *allocation) bool { return a.State >= Ended })
}

func (p *Planner) end(now proto.Time, a *allocation) {
	switch {
	case a.stage == withdrawn, a.stage == overdue:
	case a.stage == coming && !a.found:
		p.fail(now, a, "a worker failed to start", a.Detail)
	case a.State == Failed:
		p.fail(now, a, "a worker failed", a.Detail)
	case !a.useful:
		p.fail(now, a, "a worker left without taking any of the waiting tasks", "`harrier explain` says why they wait")
	default:
		p.sites[a.Site].prove()
		p.events = append(p.events, Event{Message: "a worker has left", Allocation: a.ID})
	}
}

// Seen takes what the cluster says, or nil if it is out of reach.
func (p *Planner) Seen(now proto.Time, sight *Sight) {
	p.sight = sight
	if sight == nil {
		for _, a := range p.all {
			a.since, a.useful = now, true // nothing can be held against it meanwhile
		}
		return
	}
	if !sight.Partial {
		p.wholeAt = now
	}
	for i := range sight.Workers {
		w := &sight.Workers[i]
		if a := p.find(w.Labels[p.cfg.IDLabel]); a != nil && p.sites[a.Site].has(w) {
			p.seenWorker(now, a, w)
		}
	}
}

func (p *Planner) seenWorker(now proto.Time, a *allocation, w *job.Worker) {
	s := p.sites[a.Site]
	if a.stage != joined {
		a.stage, a.since, p.typical = joined, now, s
		s.learn(w, p.cfg.IDLabel)
		p.events = append(p.events, Event{Message: "a worker has joined", Allocation: a.ID, Detail: w.Name})
	}
	if now-a.since >= provenAfter && a.since > s.failedAt {
		s.prove()
	}
	a.useful = a.useful || w.Running > 0 || !slices.ContainsFunc(p.sight.Waiting, func(u proto.Unserved) bool { return s.serves(&u.Need) })
}

// Withdraw gives up the allocations that are queued, for an allocator that is stopping, and returns their ids.
func (p *Planner) Withdraw() (ids []string) {
	for _, a := range p.all {
		if a.stage == coming && a.State == Queued {
			ids = append(ids, p.withdraw(a))
		}
	}
	return ids
}

func (p *Planner) withdraw(a *allocation) (id string) {
	a.stage = withdrawn
	p.events = append(p.events, Event{Message: "cancelling a queued worker", Allocation: a.ID})
	return a.ID
}

// Cancellations gives up the allocations that are queued for nothing, and those that have not joined in time.
func (p *Planner) Cancellations(now proto.Time) (queued, stuck []string) {
	_, needed := p.pack(now)
	for _, a := range p.all {
		if needed[a] || (p.sight == nil || p.sight.Partial) && now-p.wholeAt < blindTimeout {
			a.neededAt = now
		}
		switch {
		case a.stage != coming:
		case a.State == Queued && now-a.neededAt >= spareTimeout:
			queued = append(queued, p.withdraw(a))
		case a.State == Running && now-a.since >= joinTimeout:
			a.stage, stuck = overdue, append(stuck, a.ID)
			p.fail(now, a, "a worker failed to start", fmt.Sprintf("it has not joined in %v", joinTimeout))
		}
	}
	return queued, stuck
}

// Starts is the sites at which a worker should be started now, each as often as it is named. It changes nothing.
func (p *Planner) Starts(now proto.Time) []int {
	starts, _ := p.pack(now)
	return starts
}

// Provider is what to tell the schedulers.
func (p *Planner) Provider() *proto.Provider {
	provider := &proto.Provider{ID: p.cfg.ID, Name: p.cfg.Name}
	for _, s := range p.sites {
		provider.Most = min(p.cfg.MaxWorkers, provider.Most+s.Most)
		provider.Workers, provider.Note = append(provider.Workers, s.offer), cmp.Or(provider.Note, s.trouble)
	}
	for _, a := range p.all {
		if provider.Note == "" && a.stage == coming && a.State == Queued && a.Detail != "" {
			provider.Note = fmt.Sprintf("a worker is queued (%s: %s)", a.ID, a.Detail)
		}
	}
	return provider
}

// TakeEvents is what has happened since the last call.
func (p *Planner) TakeEvents() []Event {
	events := p.events
	p.events = nil
	return events
}
