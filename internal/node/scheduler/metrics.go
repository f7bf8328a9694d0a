package scheduler

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

var eventMetrics = [eventKinds]struct{ name, help string }{
	probesSent:        {"probes_sent_total", "Probes sent to workers."},
	probesRefused:     {"probes_refused_total", "Probes that a worker with long work turned away."},
	tasksHandedBack:   {"tasks_handed_back_total", "Tasks that a worker returned unstarted, for want of a free slot."},
	attemptsRetried:   {"attempts_retried_total", "Attempts that failed or timed out, and were followed by another."},
	attemptsRestarted: {"attempts_restarted_total", "Attempts that were ended to run again at no cost, as to make room for other work."},
	attemptsLost:      {"attempts_lost_total", "Attempts that were lost with their worker."},
	workersLost:       {"workers_lost_total", "Links to workers that ended without a drain."},
}

// figures are taken in one step, and turned into metrics without the lock.
type figures struct {
	eventCounts
	ended    stats.Counts
	load     load
	retained int
	clients  int

	workers, draining int
	slots, reserved   int
	lending           int // the slots of the workers that lend
	cutoff            time.Duration
	central           bool
	leads             bool
}

// load is the unfinished jobs and their tasks, by class. Tasks that wait for a time or for other jobs are no load.
type load [hybrid.Long + 1]classLoad

type classLoad struct{ jobs, pending, running int }

func (l *load) add(o *owner) {
	for j := range o.core.Unfinished() {
		c := &l[j.Class]
		c.jobs, c.pending, c.running = c.jobs+1, c.pending+j.Counts.Pending-j.Resting(), c.running+j.Counts.Running
	}
}

// reportStats answers with this daemon's load and its last seconds. It needs the lock.
func (s *Scheduler) reportStats(now proto.Time, seconds int) wire.Reply {
	report, wall := stats.Report{Schedulers: 1}, time.Now()
	var all load
	s.eachOwner(now, func(now proto.Time, o *owner) {
		all.add(o)
		report.Samples = append(report.Samples, o.tally.ended.Since(now, wall, time.Duration(seconds)*time.Second)...)
	})
	for _, c := range all {
		report.Jobs, report.Pending, report.Running = report.Jobs+c.jobs, report.Pending+c.pending, report.Running+c.running
	}
	// A scheduler that has restarted may still be listed at its address, and must be counted once.
	others := slices.Compact(slices.Sorted(slices.Values(s.own.cluster.others)))
	return &wire.Stats{Report: report, Others: slices.DeleteFunc(others, func(addr string) bool { return addr == s.Addr() })}
}

func (s *Scheduler) read() (r figures) {
	inner := 1 + s.reception.clients() // the HTTP API has one for each token
	s.Node.Step(func(now proto.Time) {
		s.eachOwner(now, func(_ proto.Time, o *owner) {
			r.add(&o.tally.eventCounts)
			r.ended.Add(new(o.tally.ended.Totals()))
			r.load.add(o)
			r.retained += o.store.Retained()
		})
		r.leads = s.durable != nil
		for _, p := range s.Node.Links.All() {
			switch h := p.Hello; {
			case h.Role != wire.Worker:
			case h.Status.Draining:
				r.draining++
			default:
				r.workers, r.slots, r.reserved = r.workers+1, r.slots+h.Worker.Slots, r.reserved+h.Status.Reserved
				if h.Worker.Lends && s.own.links.inForce.Policy.Lends {
					r.lending += h.Worker.Slots
				}
			}
		}
		r.clients = max(0, len(s.own.clients.links)-inner)
		r.cutoff, r.central = s.own.core.Cutoff(), s.own.links.central == s.Node.ID
	})
	return r
}

func (s *Scheduler) collect(m daemon.Scrape) {
	r := s.read()
	for class := range r.ended {
		r.collectClass(m, hybrid.Class(class))
	}
	for event, metric := range eventMetrics {
		m.Counter(metric.name, metric.help, float64(r.events[event]))
	}
	for i, code := range refusalCodes {
		m.Counter("jobs_refused_total", "Submissions that were refused.", float64(r.refusals[i]), "reason", string(code))
	}
	m.Gauge("jobs_limit", "The number of unfinished jobs at which new ones are refused.", float64(s.own.intake.maxJobs))
	m.Gauge("jobs_retained", "Jobs that have ended, and are still kept.", float64(r.retained))
	m.Gauge("clients", "The open links from clients.", float64(r.clients))

	const workersHelp, slotsHelp = "The workers that this scheduler is linked to.", "The slots of the linked workers that are not draining."
	m.Gauge("cluster_workers", workersHelp, float64(r.workers), "state", "active")
	m.Gauge("cluster_workers", workersHelp, float64(r.draining), "state", "draining")
	m.Gauge("cluster_slots", slotsHelp, float64(r.slots-r.reserved), "kind", "general")
	m.Gauge("cluster_slots", slotsHelp, float64(r.reserved), "kind", "reserved")
	m.Gauge("cluster_lending_slots", "The slots of the linked workers that lend, and are not draining.", float64(r.lending))
	m.Gauge("cutoff_seconds", "The mean task time that makes a job long.", r.cutoff.Seconds())
	m.Gauge("central", "1 if this scheduler places the cluster's long tasks.", daemon.OneIf(r.central))
	if j := s.journal.opened.Load(); j != nil {
		m.Gauge("raft_leader", "1 if this scheduler leads the durable jobs.", daemon.OneIf(r.leads))
		m.Gauge("raft_term", "The latest Raft term that this scheduler knows of.", float64(j.CurrentTerm()))
	}
}

func (r *figures) collectClass(m daemon.Scrape, class hybrid.Class) {
	ended, load, name := &r.ended[class], r.load[class], class.String()
	m.Gauge("jobs_unfinished", "Jobs that were accepted, and have not ended.", float64(load.jobs), "class", name)
	m.Gauge("tasks_pending", "Tasks that wait.", float64(load.pending), "class", name)
	m.Gauge("tasks_running", "Tasks that a worker has.", float64(load.running), "class", name)
	for state := job.Succeeded; state <= job.Skipped; state++ {
		m.Counter("tasks_ended_total", "Tasks that have their result.", float64(ended.Tasks[state]), "class", name, "state", state.String())
		if state <= job.Cancelled {
			m.Counter("jobs_ended_total", "Jobs that have ended.", float64(ended.Jobs[state]), "class", name, "state", state.String())
		}
	}
	m.Histogram("task_queued_seconds", "From a task's acceptance to the start of its last attempt.", &ended.Queued, "class", name)
	m.Histogram("task_run_seconds", "How long a task's last attempt ran.", &ended.Ran, "class", name)
	m.Histogram("job_elapsed_seconds", "From acceptance to the end, for a job that was not cancelled.", &ended.Elapsed, "class", name)
}
