package owner

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// Scheduler takes a shell's events. Each method that changes a job ends with upkeep.
type Scheduler struct {
	fleet      *fleet.Fleet
	backlogs   *backlog.Set
	balancer   *tenant.Balancer
	classifier *timing.Classifier
	jobs       *roster
	queuer     *queuer
	siting     *siting
	stays      *stays
	sizing     *sizing
	binder     *binder
	outcomes   *outcomes
	central    *centralLink
	presence   *presence
	admission  *admission
	leasing    *leasing
	resumer    resumer
	forecasts  *forecasts
	upkeep     *upkeep
	sweeper    sweeper
	policy     *policy
	policies   *policies

	gatherRoom int // how many more tasks could share a slot with the jobs that have gathered
}

// Configure adopts other settings. If the policy differs, the shell must drop the links to the
// workers first, since reservations mean something else under each.
func (s *Scheduler) Configure(now proto.Time, settings proto.Settings, out *Outbox) {
	switched := settings.Policy != s.policies.named
	s.policies.choose(now, settings, out)
	if !switched && s.balancer.ReviewAt() != proto.Never { // a new cap is divided between the owners before anything starts under it
		s.upkeep.reviewShares(now, out)
	}
	s.leasing.reviewSoon()
	// Under the papers' policies nothing that is out depends on the other settings.
	s.queuer.seekAgain(func(*group) bool { return switched || settings.Policy.Pooled })
	s.upkeep.endEvent(now, out)
}

// Submit accepts a job, unless it has a task that no worker could run.
func (s *Scheduler) Submit(now proto.Time, sub Submission, out *Outbox) (*Job, *job.Error) {
	s.sweeper.sweepIfDue()
	if len(sub.Tasks) > s.gatherRoom { // or their message would also leave a reservation for it, to no purpose
		s.SendGathered(now, out)
	}
	first := len(s.jobs.touched) == 0
	j, err := s.admission.submit(now, &sub, out)
	if err != nil {
		return nil, err
	}
	batch := s.binder.batchOf(j)
	if first {
		s.gatherRoom = batch
	}
	s.gatherRoom = min(s.gatherRoom, batch) - len(sub.Tasks)
	if !sub.Gathers || s.gatherRoom <= 0 {
		s.upkeep.endEvent(now, out)
	}
	return j, nil
}

// SendGathered seeks slots for the tiny jobs that have come together, so that they share a slot and a message, as one job's tasks would.
func (s *Scheduler) SendGathered(now proto.Time, out *Outbox) {
	if len(s.jobs.touched) > 0 {
		s.upkeep.endEvent(now, out)
	}
}

// Add appends valid tasks to an open job: all of them, or none.
func (s *Scheduler) Add(now proto.Time, j *Job, tasks []job.Task, out *Outbox) *job.Error {
	err := s.admission.add(now, j, tasks, out)
	if err == nil {
		s.upkeep.endEvent(now, out)
	}
	return err
}

// Seal lets an open job end once its tasks have.
func (s *Scheduler) Seal(now proto.Time, j *Job, out *Outbox) {
	if !j.sealed {
		j.sealed = true
		s.jobs.touch(j)
		s.upkeep.endEvent(now, out)
	}
}

// Cancel ends a job's unfinished tasks, and any that are added later.
func (s *Scheduler) Cancel(now proto.Time, j *Job, out *Outbox) {
	if !j.State.Ended() {
		s.outcomes.stop(now, j, cancelled, true, out)
		s.upkeep.endEvent(now, out)
	}
}

// CancelTask ends one task, unless it has ended. A gang ends as a whole.
func (s *Scheduler) CancelTask(now proto.Time, j *Job, index int, out *Outbox) *job.Error {
	if index < 0 || index >= j.Counts.Total {
		return job.NoSuchTask(index, j.Counts.Total)
	}
	if j.Spec.IsGang() {
		s.Cancel(now, j, out)
	} else if j.unfinished(index) != nil {
		j.tasks.Cancel(now, index, &out.Mail)
		s.queuer.changed(j)
		s.upkeep.endEvent(now, out)
	}
	return nil
}

// Preceded says how the job has ended that is at some place among those which this one comes after. The failure is in words, and empty for a success.
func (s *Scheduler) Preceded(now proto.Time, j *Job, place int, failure string, out *Outbox) {
	if j.tasks.Held() {
		s.upkeep.holds.preceded(now, j, place, failure, out)
		s.upkeep.endEvent(now, out)
	}
}

// RenewLease starts the ttl of a job's lease anew, and gives some of its slots back.
func (s *Scheduler) RenewLease(now proto.Time, j *Job, giveBack []int, out *Outbox) *job.Error {
	if j.State.Ended() {
		return nil
	}
	err := s.leasing.open.renew(now, j, giveBack, out)
	s.upkeep.endEvent(now, out)
	return err
}

// FindValue says from which worker a caller may read a value, other than one that has just failed it. A lost value is made again meanwhile.
func (s *Scheduler) FindValue(now proto.Time, j *Job, id job.ValueID, failed proto.NodeID, out *Outbox) proto.Located {
	if j.State.Ended() {
		return proto.Located{Problem: "its job has ended, and a value lasts only as long as that; read it while the job is open"}
	}
	if problem := s.jobs.supply.productsOf(j).Refuses(id); problem != "" {
		return proto.Located{Problem: problem}
	}
	answer, lost := s.jobs.supply.locate(now, j, id, 0, failed)
	if lost != nil {
		s.jobs.supply.remake(j, lost, nil)
		s.upkeep.endEvent(now, out)
	}
	return answer
}

// ReleaseValues says that the caller has no more use for the values of some tasks. They go once no unfinished task needs them.
func (s *Scheduler) ReleaseValues(_ proto.Time, j *Job, tasks []int, out *Outbox) {
	if j.products != nil {
		for _, index := range tasks {
			j.products.Release(index)
		}
		j.products.FreeUnused(&out.Mail)
	}
}

// NoteFiles takes what the manifests list of tasks that are about to be added.
func (s *Scheduler) NoteFiles(j *Job, listed map[job.Blob][]job.Blob) {
	s.jobs.supply.noteFiles(j, listed)
}

// KeepBlobs notes that a running job holds some more blobs for its tasks, and has let go of others.
func (s *Scheduler) KeepBlobs(j *Job, kept, dropped []job.Blob, out *Outbox) {
	if len(kept)+len(dropped) > 0 && !j.State.Ended() {
		products := s.jobs.supply.productsOf(j)
		products.Keep(kept)
		products.Drop(dropped, &out.Mail)
	}
}

// SetPaused stops or resumes a job's grants, for a reader that lags.
func (s *Scheduler) SetPaused(now proto.Time, j *Job, paused bool, out *Outbox) {
	if !j.State.Ended() {
		j.Paused = paused
		j.groups.attendToAll()
		s.queuer.changed(j)
		s.upkeep.endEvent(now, out)
	}
}

// Resume takes over the jobs of a ledger, before any worker is up, and numbers new ones after
// lastJob. Wall is the time that batches carry. It returns the jobs in the order given, with nil
// for one that was never acknowledged.
func (s *Scheduler) Resume(now proto.Time, wall int64, lastJob proto.JobID, saved []ledger.SavedJob, out *Outbox) (jobs []*Job, err error) {
	s.jobs.lastID, jobs = lastJob, make([]*Job, len(saved))
	for i := range saved {
		if jobs[i], err = s.resumer.resume(now, wall, &saved[i], out); err != nil {
			out.Followers = nil // the shell gets no job
			return nil, fmt.Errorf("job %d: %w", saved[i].ID, err)
		}
	}
	s.upkeep.endEvent(now, out)
	return jobs, nil
}

// TakeOver goes on with a job that comes from another scheduler, as a new leader does with a durable
// one. Its tasks must be arranged by its past. It waits for workers that can run it.
func (s *Scheduler) TakeOver(now proto.Time, sub Submission, move *Move, out *Outbox) (*Job, *job.Error) {
	s.sweeper.sweepIfDue()
	j, err := s.resumer.takeOver(now, &sub, move.Past, out)
	if err != nil {
		return nil, err
	}
	for _, index := range move.Memo.CancelledTasks {
		_ = s.CancelTask(now, j, index, out) // the index is valid
	}
	if !j.State.Ended() {
		s.jobs.raiseFence(now, s.fleet, j, move, out)
		s.upkeep.endEvent(now, out)
	}
	return j, nil
}

// Receive handles a message from a worker or from another scheduler.
func (s *Scheduler) Receive(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	s.stays.age(now, out)
	if v := s.fleet.Worker(from); v != nil {
		s.fromWorker(now, v, m, out)
	} else {
		s.sweeper.sweepIfDue()
		s.central.receive(now, from, m, out)
	}
	s.upkeep.endEvent(now, out)
}

func (s *Scheduler) fromWorker(now proto.Time, v *fleet.Worker, m proto.Message, out *Outbox) {
	switch m := m.(type) {
	case *proto.Report:
		s.onReport(now, v, m, out)
	case *proto.WorkerStatus:
		s.presence.onStatus(now, v, *m, out)
	case *proto.Cleared:
		if j := s.jobs.byID[m.Job]; j != nil && j.fence != nil {
			j.fence.cleared(v)
			s.jobs.touch(j)
		}
	case *proto.Superseded: // its client took this scheduler for dead, and has moved the job
		if j := s.jobs.byID[m.Job]; j != nil && j.tasks.Stopped() != cancelled {
			s.outcomes.stop(now, j, cancelled, true, out)
		}
	case *proto.Held:
		s.leasing.onHeld(now, v, m, out)
	case *proto.Locate:
		s.jobs.supply.onLocate(now, v, m, out)
	case *proto.Fetched:
		if j := s.jobs.byID[m.Job]; j != nil && j.products != nil {
			j.products.Fetched(m.Ref, v.ID)
		}
	case *proto.Refusal, *proto.Moved:
		s.policy.onTurnedAway(v, m, out)
	case *proto.Vacancy:
		s.central.own.OnVacancy(now, v, m, &out.Mail)
		s.central.hearOwn(now)
	case *proto.LongLoad:
		s.central.own.OnLongLoad(now, v, m)
	}
}

// onReport takes outcomes and hand-backs before claims, since they may free tasks for those.
func (s *Scheduler) onReport(now proto.Time, v *fleet.Worker, r *proto.Report, out *Outbox) {
	if r.Occupancy != nil {
		s.fleet.SetOccupancy(now, v, *r.Occupancy)
	}
	settled, mayOffer := s.outcomes.take(now, v, r, out)
	for _, j := range s.jobs.touched {
		s.stays.review(now, j, out)
		s.sizing.review(now, j)
		s.siting.renewWait(now, j, out)
		s.queuer.requeue(j)
	}
	for _, c := range r.Claims {
		s.binder.onClaim(now, v, c, settled, out)
		settled = nil
	}
	if settled != nil {
		out.Send(v.ID, &proto.Settled{Attempts: settled})
	}
	if mayOffer {
		s.policy.onRoom(now, v, r, out)
	}
}

// WorkerUp adds a worker whose link has opened, and adopts the attempts that it still holds.
// The scheduler keeps info, and does not change it.
func (s *Scheduler) WorkerUp(now proto.Time, info *proto.WorkerInfo, status proto.WorkerStatus, held []proto.AttemptID, out *Outbox) {
	s.presence.up(now, info, status, held, out)
	s.upkeep.endEvent(now, out)
}

// WorkerAway notes that a worker's link has closed. Its attempts wait a moment for the next one.
func (s *Scheduler) WorkerAway(now proto.Time, id proto.NodeID, out *Outbox) {
	s.presence.away(now, id, out)
	s.upkeep.endEvent(now, out)
}

// WorkerDown runs the attempts of a worker elsewhere, since it is dead or has been silent for too long.
func (s *Scheduler) WorkerDown(now proto.Time, id proto.NodeID, out *Outbox) {
	s.presence.away(now, id, out)
	s.presence.giveUp(now, id, true, out)
	s.upkeep.endEvent(now, out)
}

// SetOverdue notes that a worker's link has gone quiet, or speaks again. Meanwhile the worker is offered nothing.
func (s *Scheduler) SetOverdue(now proto.Time, id proto.NodeID, overdue bool, out *Outbox) {
	v := s.fleet.Worker(id)
	if v == nil || v.Overdue() == overdue {
		return
	}
	s.presence.setOverdue(now, v, overdue, out)
	if !overdue {
		s.upkeep.endEvent(now, out)
	}
}

// SetCentral names the scheduler that places long tasks: this one, another that it is linked to,
// or zero for none. With none, the owner probes for its long jobs itself.
func (s *Scheduler) SetCentral(now proto.Time, id proto.NodeID, out *Outbox) {
	if id != s.central.chosen {
		s.central.choose(now, id, out)
		s.upkeep.endEvent(now, out)
	}
}

// SchedulerDown makes the central forget the demands of an owner whose link has closed.
func (s *Scheduler) SchedulerDown(id proto.NodeID) { s.central.own.OwnerDown(id) }

// Planned takes the answer to the request in an Outbox, once [central.PlanRequest.Solve] has returned.
func (s *Scheduler) Planned(now proto.Time, r *central.PlanRequest, out *Outbox) {
	awaited := s.central.own.Planned(now, r, &out.Mail)
	if awaited {
		s.central.hearOwn(now)
		s.upkeep.endEvent(now, out)
	}
}

// NextWake is when Tick is due.
func (s *Scheduler) NextWake() proto.Time {
	return min(s.jobs.nextAlarm(), s.backlogs.NextWake(), s.presence.giveUpAt, s.upkeep.recheck.at,
		s.leasing.reviewAt, s.fleet.NextWake(), s.balancer.ReviewAt(), s.classifier.PublishAt(), s.central.own.NextWake())
}

// Tick does what has fallen due.
func (s *Scheduler) Tick(now proto.Time, out *Outbox) {
	s.stays.age(now, out)
	if s.presence.giveUpAt <= now {
		s.presence.giveUpOnLate(now, out)
	}
	if s.balancer.ReviewAt() <= now {
		s.upkeep.reviewShares(now, out)
	}
	for s.jobs.nextAlarm() <= now {
		s.upkeep.onAlarm(now, s.jobs.takeAlarm(), out)
	}
	out.Plan = cmp.Or(s.central.own.Tick(now, &out.Mail), out.Plan)
	s.central.hearOwn(now)
	s.upkeep.endEvent(now, out)
	flagChanged := s.backlogs.Tick(now, &out.Mail)
	out.FlagChanged = out.FlagChanged || flagChanged
	if s.classifier.PublishAt() <= now {
		s.classifier.Published()
		out.ProfileChanged = true
	}
}

// Reuse takes back the memory of a message that the shell has encoded, and keeps no longer.
func (s *Scheduler) Reuse(m proto.Message) {
	switch m := m.(type) {
	case *proto.Probe:
		s.binder.slices.Put(m.Tasks)
	case *proto.Grant:
		s.binder.slices.Put(m.Tasks)
	}
}

// Flag is the waiting work to gossip.
func (s *Scheduler) Flag() proto.Flag { return s.backlogs.Flag() }

// Usage is what this scheduler's tenants hold, to gossip.
func (s *Scheduler) Usage() proto.Usage { return s.balancer.Usage() }

// Profile is this scheduler's recent work, to gossip.
func (s *Scheduler) Profile() hybrid.Profile { return s.classifier.Profile() }

// SetUsage takes another scheduler's usage, or nil when that one has left. It counts from the next event.
func (s *Scheduler) SetUsage(from proto.NodeID, usage *proto.Usage) { s.balancer.SetUsage(from, usage) }

// SetProfile takes another scheduler's recent work, or nil when that one has left.
func (s *Scheduler) SetProfile(from proto.NodeID, profile *hybrid.Profile) {
	s.classifier.SetProfile(from, profile)
}

// SetOccupancy takes a worker's gossip, unless its link has brought a fresher copy.
func (s *Scheduler) SetOccupancy(now proto.Time, id proto.NodeID, occupancy proto.Occupancy) {
	if v := s.fleet.Worker(id); v != nil {
		s.fleet.SetOccupancy(now, v, occupancy)
		s.upkeep.recheck.followLowest(now, s.fleet.Lowest())
	}
}

// Cutoff is the task time from which a job is long at present.
func (s *Scheduler) Cutoff() time.Duration { return s.classifier.Cutoff() }

// Unfinished is the jobs that have not ended, in no order.
func (s *Scheduler) Unfinished() iter.Seq[*Job] { return maps.Values(s.jobs.byID) }

// AllHeld reports whether every unfinished job waits for its delay or for other jobs.
func (s *Scheduler) AllHeld() bool { return s.jobs.held == len(s.jobs.byID) }

// LastJob is the highest number that a job has had.
func (s *Scheduler) LastJob() proto.JobID { return s.jobs.lastID }

// UnfinishedIDs is their numbers.
func (s *Scheduler) UnfinishedIDs() iter.Seq[proto.JobID] { return maps.Keys(s.jobs.byID) }

// Awaits is the job of an attempt on a worker, or nil if that attempt was written off.
func (s *Scheduler) Awaits(worker proto.NodeID, id proto.AttemptID) *Job {
	if j, a := s.jobs.find(s.fleet.Worker(worker), id); a != nil {
		return j
	}
	return nil
}

// EndsSoon reports whether all of a job's tasks are out, and expected back within a round trip or two.
func (s *Scheduler) EndsSoon(j *Job) bool {
	return j.sealed && j.Counts.Pending == 0 && s.binder.allTiny(j)
}

// Explain says why each of a job's waiting tasks waits.
func (s *Scheduler) Explain(j *Job) []job.Waiting { return explain(s.fleet, j) }

// Forecast is nil for a job that has ended, is paused, waits for other jobs or has no worker, and while nothing is known of its tasks' times.
func (s *Scheduler) Forecast(now proto.Time, j *Job) *job.Forecast { return s.forecasts.of(now, j) }
