package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// leaderLinksTimeout is how long a new leader waits for its first links before it takes clients.
const leaderLinksTimeout = 500 * time.Millisecond

// lead runs the owner of the durable jobs for one term. It has the journal's id and links of its own,
// so to a worker it is the same owner as the last leader, and other jobs never wait for a disk.
func (s *Scheduler) lead(term *journal.Term) {
	o := s.newGuest(proto.JournalID(term.Journal), term.Number, "durable")
	defer s.retire(o)
	o.keepHistory(s.cfg.DataDir, durableHistory)
	saved := s.journal.ledger.copy()
	s.blobs.storeShared(o.node.Life, o.node.ID, saved.jobs)
	if err := o.resume(saved, term.Recovered); err != nil {
		s.Member.Fail(fmt.Errorf("the journal in %s is damaged: %w; restore a backup", s.cfg.DataDir, err))
		return
	}
	s.Node.Step(func(proto.Time) {
		s.durable = o
		o.node.Step(func(now proto.Time) {
			o.cluster.join()
			o.enter(now, s, daemon.DurableSuffix)
			s.Node.Log.Info("leads the durable jobs", zap.Uint64("term", term.Number), zap.Int("unfinished", o.store.Live()))
		})
	})
	o.node.Go(func() {
		ctx, cancel := context.WithTimeout(o.node.Life, leaderLinksTimeout)
		defer cancel()
		o.awaitWorkers(ctx)
	})
	if err := o.node.Commit(term.Done(), func(c session.Commit) error { return write(term, c) }); err != nil {
		o.node.Log.Debug("cannot commit", zap.Error(err))
	}
}

// resume takes over what the last leader committed.
func (o *owner) resume(from snapshot, recovered time.Time) (err error) {
	if !recovered.IsZero() {
		// A backup does not know which numbers were given out after it was made.
		from.lastJob = max(from.lastJob, proto.JobID(recovered.UnixMicro()))
	}
	o.node.Step(func(now proto.Time) {
		var jobs []*core.Job
		wall := time.Now().UnixNano()
		jobs, err = o.core.Resume(now, wall, from.lastJob, from.jobs, &o.out)
		o.store.ResumeRetries(from.retries)
		o.store.ResumeArchives(from.archives, from.lastArchive)
		o.store.Resume(now, wall, jobs, from.jobs)
	})
	return err
}

// write returns once the journal has all of a commit.
func write(term *journal.Term, commit session.Commit) (err error) {
	var waits []func() error
	for batch := range commit.Batches(time.Now().UnixNano()) {
		data, _ := batch.MarshalMsg(nil) // plain fields cannot fail
		waits = append(waits, term.Append(data))
	}
	for _, wait := range waits {
		err = errors.Join(err, wait())
	}
	return err
}

// retire drops the owner of the durable jobs, keeps its counts, and takes back the usage that it told of.
func (s *Scheduler) retire(o *owner) {
	s.Node.Step(func(proto.Time) {
		if s.durable == o {
			o.node.Step(func(proto.Time) { s.own.tally.absorb(&o.tally) })
		}
		s.durable = nil
	})
	o.node.Stop()
	s.Node.Step(func(proto.Time) {
		s.Member.Gossip.Publish(daemon.UsageKey+daemon.DurableSuffix, &wire.Usage{Owner: o.node.ID, Term: o.bulletin.term})
		s.hearOwners()
	})
}

// passToDurable hands over a client that wants the owner of the durable jobs.
func (s *Scheduler) passToDurable(p *daemon.Peer) {
	var durable *owner
	s.Node.Read(func() { durable = s.durable })
	if durable == nil || !durable.node.Ready() {
		p.Refuse(job.Errorf(job.Unavailable, "%s does not lead", s.Addr()))
		return
	}
	durable.node.Own(p.Link, func() { durable.serveClient(p) })
}
