package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// restartGrace is for how long after its start a scheduler does not believe that an older job's precursor has gone.
// The scheduler that keeps that one may be starting too.
const restartGrace = 15 * time.Second

var precursorPauses = backoff.Doubling{First: 50 * time.Millisecond, Longest: 5 * time.Second}

// precursors finds out how the jobs end that an owner's jobs come after. It sees the end of one of the owner's own,
// and asks for any other as a client would, once for all of its followers.
type precursors struct {
	owner    *owner
	hostUp   time.Time
	awaitEnd func(ctx context.Context, id string) (job.Status, error)

	// These need the lock.
	awaited   map[string]*precursor // by id
	newcomers []*core.Job
	ended     []ending
}

type precursor struct {
	id        string
	followers map[*core.Job]int // with its place among the jobs that each comes after
	stop      func()            // nil unless somebody is being asked
}

// ending is how a precursor has ended, or why that cannot be known.
type ending struct {
	of     *precursor
	status job.Status
	err    error
}

// verdict is why a job must not run after its precursor's ending, or empty if it may.
func verdict(follower *job.Spec, e ending) string {
	switch {
	case e.err != nil:
		return fmt.Sprintf("it comes after job %s, whose end is unknown: %v", e.of.id, e.err)
	case follower.Audit.Confined() && e.status.Tenant != follower.TenantName():
		return foreignPrecursor(follower, e.of.id)
	case e.status.State == job.Succeeded:
		return ""
	case e.status.State == job.Failed:
		return fmt.Sprintf("it comes after job %s, which failed", e.of.id)
	case e.status.Hold != nil && e.status.Hold.Broken != "":
		return fmt.Sprintf("it comes after job %s, which never ran, since a job before it did not succeed", e.of.id)
	}
	return fmt.Sprintf("it comes after job %s, which was cancelled", e.of.id)
}

func foreignPrecursor(follower *job.Spec, id string) string {
	return fmt.Sprintf("it comes after job %s, and the tenant %s has no such job", id, follower.TenantName())
}

// checkPrecursors refuses what is no job's id.
func checkPrecursors(spec *job.Spec) *job.Error {
	for _, id := range spec.Times().AfterJobs {
		if owner, number, valid := wire.ParseJobID(id); !valid || id != wire.PrefixOf(owner).ID(number) {
			return job.Errorf(job.Invalid, "job: after: %.100q is not a job's id; use the id that submitting returned, or give a task's id in another task's after", id)
		}
	}
	return nil
}

// onEnd is for each of the owner's jobs, which may be a precursor, a follower or both.
func (ps *precursors) onEnd(now proto.Time, j *core.Job) {
	if len(ps.awaited) == 0 {
		return
	}
	rec := results.Of(j)
	if p := ps.awaited[ps.owner.store.ID(rec)]; p != nil && p.stop == nil {
		ps.noteOwnEnd(now, p, rec)
	}
	for _, id := range j.Spec.Times().AfterJobs {
		if p := ps.awaited[id]; p != nil {
			delete(p.followers, j)
			ps.dropIfUnwanted(p)
		}
	}
}

func (ps *precursors) dropIfUnwanted(p *precursor) {
	if len(p.followers) == 0 {
		delete(ps.awaited, p.id)
		if p.stop != nil {
			p.stop()
		}
	}
}

func (ps *precursors) noteOwnEnd(now proto.Time, p *precursor, rec *results.Record) {
	e := ending{of: p, status: ps.owner.store.Status(now, rec)}
	if lost := rec.Lost(); lost != nil {
		e.err = lost
	}
	ps.ended = append(ps.ended, e)
}

// settle tells the core what has become known. It reports whether that may have left effects in the outbox.
func (ps *precursors) settle(now proto.Time) (stepped bool) {
	// The heir of an owner that is leaving asks again.
	if len(ps.newcomers)+len(ps.ended) == 0 || ps.owner.cluster.phase == leaving {
		return false
	}
	for _, j := range ps.newcomers {
		ps.follow(now, j)
	}
	for _, e := range ps.ended {
		if ps.awaited[e.of.id] == e.of {
			delete(ps.awaited, e.of.id)
		}
		for _, j := range slices.SortedFunc(maps.Keys(e.of.followers), func(a, b *core.Job) int { return cmp.Compare(a.ID, b.ID) }) {
			ps.tell(now, j, e.of.followers[j], verdict(&j.Spec, e))
		}
	}
	ps.newcomers, ps.ended = nil, nil
	return true
}

func (ps *precursors) tell(now proto.Time, j *core.Job, place int, failure string) {
	o := ps.owner
	if failure == "" {
		o.feed.TellMovers(results.Of(j), job.Memo{Met: []int{place}})
	}
	o.core.Preceded(now, j, place, failure, &o.out)
}

func (ps *precursors) follow(now proto.Time, j *core.Job) {
	timing := j.Spec.Times()
	for place, id := range timing.AfterJobs {
		if _, met := slices.BinarySearch(timing.Met, place); met || j.State.Ended() {
			continue
		}
		ownerID, number, _ := wire.ParseJobID(id)
		if ownerID == ps.owner.node.ID && number >= j.ID { // or else jobs could wait for each other
			ps.tell(now, j, place, fmt.Sprintf("it comes after job %s, and there was no such job before it", id))
			continue
		}
		// Another owner says whose its job is only once that has ended.
		if rec, _ := ps.owner.find(id); rec != nil && j.Spec.Audit.Confined() && rec.Job().Spec.TenantName() != j.Spec.TenantName() {
			ps.tell(now, j, place, foreignPrecursor(&j.Spec, id))
			continue
		}
		if ps.awaited[id] == nil {
			ps.watch(now, id, j)
		}
		ps.awaited[id].followers[j] = place
	}
}

func (ps *precursors) watch(now proto.Time, id string, first *core.Job) {
	o, p := ps.owner, &precursor{id: id, followers: map[*core.Job]int{}}
	ps.awaited[id] = p
	if rec, _ := o.find(id); rec != nil {
		if rec.Job().State.Ended() {
			ps.noteOwnEnd(now, p, rec)
		}
		return
	}
	var doubtUntil time.Time
	if o.node.Epoch.Add(results.Of(first).Submitted()).Before(ps.hostUp) {
		doubtUntil = ps.hostUp.Add(restartGrace)
	}
	ctx, stop := context.WithCancel(o.node.Life)
	p.stop = stop
	if o.node.Closed() {
		return
	}
	o.node.Go(func() {
		defer stop()
		e := ps.ask(ctx, p, doubtUntil)
		o.node.Step(func(proto.Time) {
			if ctx.Err() == nil {
				ps.ended = append(ps.ended, e)
			}
		})
	})
}

// ask outwaits elections, hand-overs and restarts, for as long as the context lasts.
func (ps *precursors) ask(ctx context.Context, p *precursor, doubtUntil time.Time) ending {
	for pause := precursorPauses.First; ; pause = precursorPauses.After(pause) {
		status, err := ps.awaitEnd(ctx, p.id)
		gone := errors.Is(err, job.NotFound) || errors.Is(err, job.JobLost) || errors.Is(err, job.Unschedulable) || errors.Is(err, job.Invalid)
		if err == nil || gone && time.Now().After(doubtUntil) || daemon.Pause(ctx, pause) != nil {
			return ending{p, status, err}
		}
	}
}
