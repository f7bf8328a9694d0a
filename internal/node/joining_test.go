package node

import (
	"errors"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestSchedulerKeepsAMemberThatCameWhileItEntered(t *testing.T) {
	seed := startScheduler(t, SchedulerConfig{}).gossip.Load()
	first := seed.Members()[0]
	late := must(gossip.Start(gossip.Config{Self: gossip.Member{ID: 7, Role: gossip.Scheduler}, Listen: "127.0.0.1:0", Token: testToken}))(t)
	defer late.Close()

	// The warning about these settings comes once the scheduler has read its list of members.
	must(0, seed.Publish(settingsKey, []byte("garbage")))(t)
	var warned sync.Once
	log := zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)).WithOptions(zap.Hooks(func(zapcore.Entry) error {
		warned.Do(func() {
			for range 3 { // a peer takes in one exchange while it answers the next
				must(0, late.Join(seed.Addr()))(t)
			}
		})
		return nil
	}))
	s := startScheduler(t, SchedulerConfig{Config: Config{Join: []string{first.Addr}, Logger: log}})
	<-s.when(func() bool { return s.members[7].ID == 7 })
}

func TestDurableJobIsNotCalledUnschedulableWhileItsOwnerFirstDialsAWorker(t *testing.T) {
	leader := leaderIn(startScheduler(t, SchedulerConfig{Central: true, DataDir: t.TempDir()}))
	leader.ready.Store(true)
	for want, dialling := range map[job.Code]dialState{job.Unavailable: {}, job.Unschedulable: {failed: true}} {
		leader.step(func(now proto.Time) {
			leader.members[7], leader.dialling[7] = gossip.Member{ID: 7, Role: gossip.Worker}, &dialling
			request := &wire.Request{Spec: &job.Spec{Durable: true}, Tasks: repeat(1, job.Task{Func: "noop"})}
			if got := leader.submit(now, &session{}, request).Error; !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
