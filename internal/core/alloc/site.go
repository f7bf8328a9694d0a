package alloc

import (
	"cmp"
	"maps"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// plenty stands for an amount that is not known yet. So one worker is started for the tasks, and shows what it has.
var plenty = job.Resources{{Name: job.CPU, Count: 1 << 30}, {Name: job.Memory, Count: 1 << 50}}

const plentyOfSlots = 1 << 16

// pauses is the times between a site's failures and its next starts.
var pauses = backoff.Doubling{First: 5 * time.Second, Longest: 10 * time.Minute}

// Site is a place at which workers start: one host, or a batch system.
type Site struct {
	Name string
	Most int // workers at once
	// Worker is what is known of them. Its labels tell them from all others. Slots, cpu and memory may be left out.
	Worker proto.WorkerInfo
	Limit  time.Duration // of each, or zero
}

// site adds what has been seen of it.
type site struct {
	Site
	offer   proto.WorkerInfo
	learned bool // one of its workers has joined

	pause    time.Duration // after its last failure; zero once it has proved itself
	failedAt proto.Time
	trouble  string // why, until a worker joins
}

func newSite(given Site) *site {
	s := &site{Site: given, offer: given.Worker}
	s.offer.Slots = cmp.Or(s.offer.Slots, plentyOfSlots)
	for _, a := range plenty {
		s.offer.Resources = s.offer.Resources.With(a.Name, cmp.Or(s.offer.Resources.Of(a.Name), a.Count))
	}
	if stay := given.Limit - proto.Parting(given.Limit); stay > 0 {
		s.offer.Stay, s.offer.Left = stay, stay-min(stay/20, time.Minute) // it takes a while to start
	}
	return s
}

func (s *site) has(w *job.Worker) bool {
	for name, value := range s.Worker.Labels {
		if w.Labels[name] != value {
			return false
		}
	}
	return true
}

// learn takes a worker that has joined. A batch system's nodes may differ, so the most of each amount counts.
func (s *site) learn(w *job.Worker, idLabel string) {
	o := &s.offer
	if !s.learned || s.Most == 1 {
		o.Slots, o.Resources = 0, nil
	}
	o.Slots, o.Resources = max(o.Slots, w.Slots), o.Resources.Plus(w.Resources.Plus(o.Resources, -1), 1)
	o.Funcs, o.Commands, o.Speed, o.Labels = w.Funcs, w.Commands, w.Speed, maps.Clone(w.Labels)
	if _, fixed := s.Worker.Labels[idLabel]; !fixed {
		delete(o.Labels, idLabel)
	}
	s.learned, s.trouble = true, ""
}

// fail lengthens the pause, unless the worker was started before the last failure and so only repeats it.
func (s *site) fail(now, started proto.Time, why string) {
	if s.pause == 0 || started > s.failedAt {
		s.pause = pauses.After(s.pause)
	}
	s.failedAt, s.trouble = now, why
}

func (s *site) prove() { s.pause = 0 }

func (s *site) paused(now proto.Time) bool { return now < s.failedAt+s.pause }

func (s *site) serves(need *proto.Need) bool { return s.offer.Admits(need) && s.offer.Outlasts(need) }
