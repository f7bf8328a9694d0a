package scheduler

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
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestSchedulerKeepsAMemberThatCameWhileItEntered(t *testing.T) {
	seed := &startScheduler(t, Config{}).Member.Gossip
	first := seed.Members()[0]
	late := Must(gossip.Start(gossip.Config{Self: gossip.Member{ID: 7, Role: gossip.Scheduler}, Listen: "127.0.0.1:0", Token: Token}))(t)
	defer late.Close()

	// The warning about these settings comes once the scheduler has read its list of members.
	seed.PublishBytes(daemon.SettingsKey, []byte("garbage"))
	var warned sync.Once
	log := zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)).WithOptions(zap.Hooks(func(zapcore.Entry) error {
		warned.Do(func() {
			for range 3 { // a peer takes in one exchange while it answers the next
				Must(0, late.Join(seed.Addr()))(t)
			}
		})
		return nil
	}))
	s := startScheduler(t, Config{Config: daemon.Config{Join: []string{first.Addr}, Logger: log}})
	<-s.Node.When(func() bool { return s.own.cluster.members[7].ID == 7 })
}

func TestDurableJobIsNotCalledUnschedulableWhileItsOwnerFirstDialsAWorker(t *testing.T) {
	leader := leaderIn(startScheduler(t, Config{Central: true, DataDir: t.TempDir()}))
	leader.node.SetReady(true)
	for want, dialling := range map[job.Code]dialState{job.Unavailable: firstDial, job.Unschedulable: redialling} {
		leader.node.Step(func(now proto.Time) {
			leader.cluster.members[7], leader.dialler.dialling[7] = gossip.Member{ID: 7, Role: gossip.Worker}, dialling
			request := &wire.Submit{Spec: job.Spec{Durable: true}, Tasks: Repeat(1, job.Task{Func: "noop"})}
			got := &leader.intake.take(now, submission{call: call{client: &clientLink{}}, Submit: request}).(*wire.Failed).Error
			if !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
