package node

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

var eventMetrics = [schedulerEvents]struct{ name, help string }{
	probesSent:      {"probes_sent_total", "Probes sent to workers."},
	probesRefused:   {"probes_refused_total", "Probes that a worker with long work turned away."},
	tasksHandedBack: {"tasks_handed_back_total", "Tasks that a worker returned unstarted, for want of a free slot."},
	attemptsRetried: {"attempts_retried_total", "Attempts that failed or timed out, and were followed by another."},
	attemptsLost:    {"attempts_lost_total", "Attempts that were lost with their worker."},
	workersLost:     {"workers_lost_total", "Links to workers that ended without a drain."},
}

// schedulerReading is taken in one step, and turned into metrics without the lock.
type schedulerReading struct {
	eventCounts
	ended    stats.Counts
	load     load
	retained int
	clients  int

	workers, draining int
	slots, reserved   int
	cutoff            time.Duration
	central           bool
	term              uint64 // while it leads
}

func (s *Scheduler) read() (r schedulerReading) {
	s.step(func(now proto.Time) {
		s.eachOwner(now, func(_ proto.Time, owner *Scheduler) {
			r.add(&owner.tally.eventCounts)
			r.ended.Add(new(owner.tally.ended.Totals()))
			r.load.add(owner)
			r.retained += len(owner.store.records) - owner.store.live
			r.term = owner.term
		})
		for _, p := range s.peers.All() {
			switch h := p.hello; {
			case h.Role != wire.Worker:
			case h.Status.Draining:
				r.draining++
			default:
				r.workers, r.slots, r.reserved = r.workers+1, r.slots+h.Worker.Slots, r.reserved+h.Status.Reserved
			}
		}
		r.clients = max(0, len(s.sessions)-1) // one is the HTTP API's
		r.cutoff, r.central = s.core.Cutoff(), s.chosenCentral == s.id
	})
	return r
}

func (s *Scheduler) collect(m scrape) {
	r := s.read()
	for class := range r.ended {
		r.collectClass(m, hybrid.Class(class))
	}
	for event, metric := range eventMetrics {
		m.counter(metric.name, metric.help, float64(r.events[event]))
	}
	for i, code := range refusalCodes {
		m.counter("jobs_refused_total", "Submissions that were refused.", float64(r.refusals[i]), "reason", string(code))
	}
	m.gauge("jobs_limit", "The number of unfinished jobs at which new ones are refused.", float64(s.maxJobs))
	m.gauge("jobs_retained", "Jobs that have ended, and are still kept.", float64(r.retained))
	m.gauge("clients", "The open links from clients.", float64(r.clients))

	const workersHelp, slotsHelp = "The workers that this scheduler is linked to.", "The slots of the linked workers that are not draining."
	m.gauge("cluster_workers", workersHelp, float64(r.workers), "state", "active")
	m.gauge("cluster_workers", workersHelp, float64(r.draining), "state", "draining")
	m.gauge("cluster_slots", slotsHelp, float64(r.slots-r.reserved), "kind", "general")
	m.gauge("cluster_slots", slotsHelp, float64(r.reserved), "kind", "reserved")
	m.gauge("cutoff_seconds", "The mean task time that makes a job long.", r.cutoff.Seconds())
	m.gauge("central", "1 if this scheduler places the cluster's long tasks.", oneIf(r.central))
	if j := s.journal.Load(); j != nil {
		m.gauge("raft_leader", "1 if this scheduler leads the durable jobs.", oneIf(r.term > 0))
		m.gauge("raft_term", "The latest Raft term that this scheduler knows of.", float64(j.CurrentTerm()))
	}
}

func (r *schedulerReading) collectClass(m scrape, class hybrid.Class) {
	ended, load, name := &r.ended[class], r.load[class], class.String()
	m.gauge("jobs_unfinished", "Jobs that were accepted, and have not ended.", float64(load.jobs), "class", name)
	m.gauge("tasks_pending", "Tasks that wait.", float64(load.pending), "class", name)
	m.gauge("tasks_running", "Tasks that a worker has.", float64(load.running), "class", name)
	for state := job.Succeeded; state <= job.Skipped; state++ {
		m.counter("tasks_ended_total", "Tasks that have their result.", float64(ended.Tasks[state]), "class", name, "state", state.String())
		if state <= job.Cancelled {
			m.counter("jobs_ended_total", "Jobs that have ended.", float64(ended.Jobs[state]), "class", name, "state", state.String())
		}
	}
	m.histogram("task_queued_seconds", "From a task's acceptance to the start of its last attempt.", &ended.Queued, "class", name)
	m.histogram("task_run_seconds", "How long a task's last attempt ran.", &ended.Ran, "class", name)
	m.histogram("job_elapsed_seconds", "From acceptance to the end, for a job that was not cancelled.", &ended.Elapsed, "class", name)
}
