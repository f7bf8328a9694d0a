package worker

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
)

// fetchesAtOnce is for one attempt.
const fetchesAtOnce = 8

// supplies gives attempts their files, shared data and values before they run, and takes what they leave afterwards.
type supplies struct {
	member  *daemon.Member
	courier *courier
	room    *room
	shared  *sharedData
	values  *keptValues
	returns *returns
	// inProcess says whether a task runs in another process, and so reads shared data from a file.
	inProcess func(*job.Task) bool
}

func newSupplies(member *daemon.Member, cfg *Config) *supplies {
	courier := newCourier(member, cfg.Keeper)
	return &supplies{
		member: member, courier: courier, room: &room{member: member}, inProcess: cfg.inProcess,
		shared:  &sharedData{node: member.Node, byJob: map[proto.JobRef]*shared{}},
		values:  &keptValues{member: member, byJob: map[proto.JobRef]map[int]pins{}},
		returns: &returns{member: member, courier: courier, tries: map[*context.CancelFunc]proto.NodeID{}},
	}
}

// lacksInputs reports whether an attempt has to be prepared.
func (s *supplies) lacksInputs(t work) bool {
	if sh := t.ctx.shared; sh != nil && (sh.bytes() == nil || s.inProcess(&t.Task)) {
		return true
	}
	return t.Files != nil || len(t.Task.Needs()) > 0
}

// prepare fetches what an attempt needs, and makes its folder. Unless it fails, conclude must follow.
func (s *supplies) prepare(t work) error {
	defer t.ctx.stall()()
	err := s.room.awaitToBegin(t.ctx, func() error {
		err := s.tryToPrepare(t)
		if errors.Is(err, store.ErrDamaged) { // that copy has left the cache
			s.release(t)
			err = s.tryToPrepare(t)
		}
		if err != nil {
			s.release(t)
		}
		return err
	})
	return s.unlessStopping(t.ctx, err)
}

func (s *supplies) tryToPrepare(t work) (err error) {
	c := t.ctx
	// Values come first, since the attempt is taken back if one is lost.
	if needs := t.Task.Needs(); len(needs) > 0 {
		v := c.values()
		err = s.fetchAhead(c, len(needs), func(ctx context.Context, i int) (int64, error) { return v.fetchAhead(ctx, needs[i]) })
	}
	if err == nil && c.shared != nil {
		c.sharedCopy, err = s.supplyShared(t)
	}
	if err == nil && t.Files != nil {
		c.folder, err = s.makeFolder(t)
	}
	return err
}

// fetchAhead fetches several blobs at once, and pins none. It leaves the rest until they are read once they would push the first out of the cache.
func (s *supplies) fetchAhead(ctx context.Context, count int, fetch func(ctx context.Context, i int) (bytes int64, _ error)) error {
	var fetched atomic.Int64
	var refused atomic.Pointer[int]
	hasRoom := func() bool {
		used, budget := s.member.Store.Usage()
		return fetched.Load() <= max(0, budget-used)/2
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(fetchesAtOnce)
	for i := 0; i < count && groupCtx.Err() == nil && hasRoom(); i++ {
		group.Go(func() error {
			bytes, err := fetch(groupCtx, i)
			fetched.Add(bytes)
			if errors.Is(err, job.Overloaded) {
				refused.Store(&i)
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	if i := refused.Load(); err == nil && i != nil { // the others may have been all that filled the store
		_, err = fetch(ctx, *i)
	}
	return err
}

// conclude completes the outcome of an attempt that has run. It reports whether that may have taken time.
func (s *supplies) conclude(t work, outcome *proto.Outcome) bool {
	v := t.ctx.endValues()
	if v == nil && t.ctx.folder == nil && t.ctx.sharedCopy == nil {
		return false
	}
	if outcome.State == job.Succeeded {
		if err := s.collect(t, v, outcome); err != nil {
			process, ran, used := outcome.Process, outcome.Ran, outcome.Used
			*outcome = failure(job.FaultFiles, s.unlessStopping(t.ctx, err).Error())
			outcome.Process, outcome.Ran, outcome.Used = process, ran, used
		}
	}
	v.abortOpen()
	s.release(t)
	return true
}

func (s *supplies) collect(t work, v *taskValues, outcome *proto.Outcome) (err error) {
	s.member.Node.Step(func(proto.Time) { t.Exited() }) // the rest, with removing its folder, is not the task's time
	var made job.Made
	if v != nil {
		made.Values, outcome.Added, err = v.closeAll()
	}
	if err == nil && t.Files != nil && len(t.Files.Return) > 0 {
		err = s.returns.send(t, &made)
	}
	if made.Files != nil || len(made.Values) > 0 {
		if t.Audit.Confined() {
			made.Proof = s.key().ProofOfMade(t.ctx.tenant, &made, &t.Task)
		}
		outcome.Made = new(made)
	}
	return err
}

func (s *supplies) key() access.Key { return access.Key(s.member.Credentials().Token) }

// release takes back an attempt's folder and its copy of the shared data.
func (s *supplies) release(t work) {
	if f := t.ctx.folder; f != nil {
		f.remove()
	}
	if file := t.ctx.sharedCopy; file != nil {
		t.ctx.shared.takeBack(file)
	}
}

// unlessStopping holds an error back until a worker that is stopping has written the attempt off. Its own end is not the task's failure.
func (s *supplies) unlessStopping(c *taskContext, err error) error {
	if err != nil && s.member.Node.Life.Err() != nil {
		<-c.Done()
	}
	return err
}

// filesError marks an error of the worker's, which a function has passed on.
type filesError struct{ error }

func (e filesError) Unwrap() error { return e.error }
