package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	coreledger "github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/journal"
)

// leaderPatience is how long a new leader waits for its first links before it takes clients.
const leaderPatience = 500 * time.Millisecond

// readerPatience is how long a new leader keeps the jobs whose retention has run out, so that
// the readers who were waiting for it can come back. It is short, or else nothing would expire
// while leaders change often.
const readerPatience = 5 * time.Second

// lead runs a second scheduler in this daemon for one term. It has the journal's id and links of its
// own, so to a worker it is the same owner as the last leader, and other jobs never wait for a disk.
func (s *Scheduler) lead(cfg SchedulerConfig, term *journal.Term) {
	cfg.Name, cfg.Central, cfg.Logger = s.name, false, s.log.Named("durable")
	owner, err := newOwner(cfg, term)
	if err != nil {
		s.fail(err)
		return
	}
	defer func() {
		s.step(s.dropLeader)
		owner.gossip.Store(nil) // it is only borrowed
		owner.stop()
		s.withdrawUsage(owner)
	}()
	if owner.step(func(now proto.Time) { err = owner.resume(now, s.ledger.copy(), term.Recovered) }); err != nil {
		s.fail(fmt.Errorf("the journal in %s is damaged: %w; restore a backup", cfg.DataDir, err))
		return
	}
	owner.addr = s.addr
	owner.gossip.Store(s.gossip.Load())
	s.step(func(proto.Time) {
		s.leader = owner
		owner.step(func(now proto.Time) {
			_ = owner.adopt(now, s.settings) // this daemon has accepted them
			owner.joined, owner.host = true, s
			owner.setMembers(slices.Collect(maps.Values(s.members)))
			owner.tellUsage() // in place of the last leader's
			s.log.Info("leads the durable jobs", zap.Uint64("term", term.Number), zap.Int("unfinished", owner.store.live))
		})
	})
	owner.background.Go(func() {
		ctx, cancel := context.WithTimeout(owner.life, leaderPatience)
		defer cancel()
		owner.awaitWorkers(ctx, s.gossip.Load().Members())
		owner.ready.Store(true)
	})
	for owner.commit(term) {
	}
}

// resume takes over what the last leader committed.
func (s *Scheduler) resume(now proto.Time, from snapshot, recovered time.Time) error {
	if !recovered.IsZero() {
		// A backup does not know which numbers were given out after it was made.
		from.lastJob = max(from.lastJob, proto.JobID(recovered.UnixMicro()))
	}
	wall := time.Now().UnixNano()
	jobs, err := s.core.Resume(now, wall, from.lastJob, from.jobs, &s.out)
	ago := func(at int64) proto.Time { return now - max(0, proto.Time(wall-at)) }
	s.store.keepUntil = now + min(readerPatience, s.store.retain)
	var ended []*record
	for i, j := range jobs {
		if j == nil {
			continue
		}
		saved := &from.jobs[i]
		r := &record{job: j, log: saved.Results, weight: j.Counts.Total*taskOverhead + len(j.Spec.Shared)}
		for _, tasks := range saved.Tasks {
			r.weight += len(tasks)
		}
		j.Tag = r
		if s.store.begin(ago(saved.Submitted), r); saved.State.Ended() {
			r.ended, r.resumed = ago(saved.EndedAt), standingOf(saved)
			ended = append(ended, r)
		}
	}
	slices.SortStableFunc(ended, func(a, b *record) int { return cmp.Compare(a.ended, b.ended) })
	for _, r := range ended {
		s.store.end(r.ended, r.job)
	}
	return err
}

// commit appends all that has gathered during the last commit, and then lets its messages go.
// It reports false once the term is over.
func (s *Scheduler) commit(term *journal.Term) bool {
	select {
	case <-s.when(s.gate.Due):
	case <-term.Done():
		return false
	}
	var commit coresession.Commit
	s.step(func(proto.Time) { commit = s.gate.Begin() })
	var waits []func() error
	for batch := range commit.Batches(time.Now().UnixNano()) {
		data, _ := batch.MarshalMsg(nil) // plain fields cannot fail
		waits = append(waits, term.Append(data))
	}
	var err error
	for _, wait := range waits {
		err = errors.Join(err, wait())
	}
	if err != nil {
		s.log.Debug("cannot commit", zap.Error(err))
		return false
	}
	s.step(func(proto.Time) {
		for _, held := range s.gate.Committed() {
			s.queue(held)
		}
	})
	return true
}

// standingOf takes each task that succeeded to have had its part of the budget, since the ledger has no prices.
func standingOf(saved *coreledger.SavedJob) *standing {
	at := &standing{sited: saved.Site != nil}
	if at.sited {
		at.site = *saved.Site
	}
	if qos := saved.Spec.QoS; qos != nil {
		at.spent = qos.Budget * float64(saved.Counts.Succeeded) / float64(saved.Counts.Total)
	}
	return at
}
