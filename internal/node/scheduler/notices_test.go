package scheduler

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

var oneCall = Repeat(1, job.Task{Func: "noop"})

func withKey(key string) job.Spec { return job.Spec{Key: key, WaitForWorkers: true} }

// expectKept demands that a scheduler calls a job neither lost nor new, and names the one that keeps it.
func expectKept(t *testing.T, s *Scheduler, keeper, id, key string) {
	t.Helper()
	_, asked := s.Client().Status(t.Context(), id)
	_, repeated := s.Client().Submit(t.Context(), withKey(key), oneCall, client.Options{Unread: true})
	for _, err := range []error{asked, repeated} {
		if !errors.Is(err, job.Unavailable) || !strings.Contains(err.Error(), keeper) {
			t.Errorf("job %s, with the key %q, gives %v", id, key, err)
		}
	}
}

func awaitNothingKept(s *Scheduler) {
	<-s.Node.When(func() bool { return s.own.cluster.notices.keeperOf(func(*wire.Estate) bool { return true }) == "" })
}

func TestOthersAnswerForJobsThatNoHeirHadRoomFor(t *testing.T) {
	cfg := Config{Config: daemon.Config{StoreDir: t.TempDir()}}
	s := startScheduler(t, cfg)
	small := joinAnother(t, s, Config{Config: daemon.Config{StoreSize: 1 << 20}})
	startWorker(t, s, worker.Config{Slots: 2})
	archived := runUnread(t, s.own, s.Client(), withKey("archived"), heavy)
	awaitLeft(s.own, archived)
	recent := runUnread(t, s.own, s.Client(), withKey("recent"), oneCall)
	stopPolitely(t, s)

	newcomer := joinAnother(t, small, Config{})
	for _, other := range []*Scheduler{small, newcomer} {
		expectKept(t, other, s.Addr(), archived, "archived")
		expectKept(t, other, s.Addr(), recent, "recent")
	}
	leave(t, small.Client(), withKey("new"), oneCall)

	back := joinAnother(t, small, cfg) // at another address
	awaitNothingKept(newcomer)
	if again := leave(t, newcomer.Client(), withKey("recent"), oneCall); again != recent {
		t.Errorf("the key of job %s has made job %s", recent, again)
	}
	back.Close()
	<-newcomer.Node.When(func() bool { return len(newcomer.own.cluster.others) == 1 })
	if _, err := newcomer.Client().Status(t.Context(), recent); !errors.Is(err, job.JobLost) {
		t.Errorf("after a crash it gives %v", err)
	}
}

func TestFirstSchedulerBackAnswersForTheJobsOfTheOthers(t *testing.T) {
	for name, stop := range map[string]func(first, last *Scheduler){
		"in turn": func(first, last *Scheduler) { stopPolitely(t, first); stopPolitely(t, last) },
		"at once": func(first, last *Scheduler) { _ = first.Drain(Ended()); stopPolitely(t, last); stopPolitely(t, first) },
	} {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			t.Setenv("TMPDIR", scratch)
			firstCfg, lastCfg := fixedPort(t), fixedPort(t)
			first := startScheduler(t, firstCfg)
			last := joinAnother(t, first, lastCfg)
			ids := map[string]string{"first": leave(t, first.Client(), withKey("first"), oneCall), "last": leave(t, last.Client(), withKey("last"), oneCall)}
			stop(first, last)

			stopPolitely(t, startScheduler(t, firstCfg))
			first = startScheduler(t, firstCfg)
			expectKept(t, first, last.Addr(), ids["last"], "last")
			joinAnother(t, first, lastCfg)
			awaitNothingKept(first)
			for key, id := range ids {
				if again := leave(t, first.Client(), withKey(key), oneCall); again != id {
					t.Errorf("the key of job %s has made job %s", id, again)
				}
			}
		})
	}
}

func TestSchedulerThatHasHandedOverLeavesOnlyItsNotices(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	cfg := fixedPort(t)
	s := startScheduler(t, cfg)
	heir := joinAnother(t, s, Config{Config: daemon.Config{StoreDir: t.TempDir()}})
	witness := joinAnother(t, s, Config{Config: daemon.Config{StoreSize: 1 << 20}}) // too small to be the heir
	startWorker(t, s, worker.Config{Config: daemon.Config{StoreDir: t.TempDir()}, Slots: 1})
	id := runUnread(t, s.own, s.Client(), job.Spec{}, slices.Repeat(loud, 5))
	held := filepath.Dir(s.Member.Store.PathOf(id))
	stopPolitely(t, s)
	if left := Must(os.ReadDir(held))(t); len(left) != 1 || left[0].Name() != will.NoticesHolder {
		t.Errorf("it has left %v", left)
	}

	// One that has run all along knows that the heir did not stop politely.
	<-witness.Node.When(func() bool { return witness.own.cluster.notices.byAddr[heir.Addr()].FirstHand })
	heir.Close()
	<-witness.Node.When(func() bool { return len(witness.own.cluster.others) == 0 })
	if _, err := joinAnother(t, witness, cfg).Client().Status(t.Context(), id); !errors.Is(err, job.JobLost) {
		t.Errorf("a job of a scheduler that has crashed gives %v", err)
	}
}

func TestJobsAreLostOnceTheirKeeperIsBackWithoutThem(t *testing.T) {
	cfg := fixedPort(t)
	cfg.StoreDir = t.TempDir()
	s := startScheduler(t, cfg)
	other := joinAnother(t, s, Config{})
	id := leave(t, s.Client(), withKey("once"), oneCall)
	_ = s.Drain(Ended())
	s.HandOver(Ended()) // as after a second signal, so the jobs stay
	s.Close()
	expectKept(t, other, s.Addr(), id, "once")
	cfg.StoreDir = t.TempDir()
	joinAnother(t, other, cfg)
	awaitNothingKept(other)
	leave(t, other.Client(), withKey("once"), oneCall)
}

func TestCallerThatMissedTheStopMovesAJobThatIsKept(t *testing.T) {
	s := startScheduler(t, Config{})
	other, g := joinAnother(t, s, Config{}), newGate()
	startWorker(t, s, worker.Config{Slots: 2, Funcs: g.Funcs()})
	attached := Must(Dial(t, s).Submit(t.Context(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}), client.Options{Attached: true}))(t)
	plain := Submit(t, Dial(t, s), job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	g.Await(2)
	<-other.Node.When(func() bool { return other.own.cluster.notices.byAddr[s.Addr()].FirstHand })
	s.Close()
	other.Node.Step(func(proto.Time) {
		other.own.cluster.notices.note(wire.Notice{Addr: s.Addr(), Estates: []wire.Estate{{Owner: s.Node.ID, Term: 1, Expires: time.Now().Add(time.Hour).UnixNano()}}})
	})
	close(g.Open)
	Succeed(t, attached, 1)
	Succeed(t, plain, 1)
}

func TestJobThatExpiresAfterAHandOverIsNotFound(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	early := runUnread(t, p.first.own, p.client, job.Spec{Retain: time.Hour}, oneCall)
	late := runUnread(t, p.first.own, p.client, job.Spec{}, oneCall)
	stopPolitely(t, p.first)
	third, o := joinAnother(t, p.second, Config{}), inheritedAt(p.second, late)
	expect := func(id string, at ...*Scheduler) {
		for _, s := range at {
			if _, err := s.Client().Status(t.Context(), id); !errors.Is(err, job.NotFound) {
				t.Errorf("job %s gives %v", id, err)
			}
		}
	}
	o.node.Step(func(now proto.Time) { o.store.Expire(now + 2*time.Hour) })
	expect(early, p.second, third)
	o.node.Step(func(now proto.Time) { o.store.Expire(now + 2*defaultRetain) })
	<-third.Node.When(func() bool { return third.own.cluster.notices.hasExpired(o.node.ID) })
	expect(late, p.second, third, joinAnother(t, third, Config{}))
}

func TestNoticesOfFormat1(t *testing.T) {
	const fixture, addr, kept, expired = "testdata/notices-1", "127.0.0.1:1", proto.NodeID(0x10), proto.NodeID(0x20)
	if *recording {
		estate := wire.Estate{Owner: kept, Term: 1, Expires: time.Now().AddDate(100, 0, 0).UnixNano(), Keys: [][]uint64{archive.FilterOf([]string{"once"})}}
		notices := wire.Notices{Kept: []wire.Notice{{Addr: addr, Written: 1, Estates: []wire.Estate{estate}}}, Expired: []proto.NodeID{expired}}
		to := store.New(store.Config{Dir: fixture})
		Must(0, errors.Join(will.PutNotices(t.Context(), store.Local{Store: to}, &notices), to.Close()))(t)
	}
	dir := t.TempDir()
	Must(0, os.CopyFS(dir, os.DirFS(fixture)))(t)
	s := startScheduler(t, Config{Config: daemon.Config{StoreDir: dir}})
	expectKept(t, s, addr, wire.PrefixOf(kept).ID(1), "once")
	if _, err := s.Client().Status(t.Context(), wire.PrefixOf(expired).ID(1)); !errors.Is(err, job.NotFound) {
		t.Errorf("a job that has expired gives %v", err)
	}
}
