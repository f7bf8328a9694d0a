package worker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

func TestACommandTerminatedWithItsWorkerRunsElsewhere(t *testing.T) {
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1})
	suicide := job.Task{Command: &job.Command{Args: []string{"sh", "-c", "kill -TERM $$"}}}
	if r := Collect(t, Submit(t, s.Client(), job.Spec{}, Repeat(1, suicide)))[0]; r.State != job.Failed || r.Attempt != 1 {
		t.Errorf("on a worker that stays: %+v", r)
	}

	dir := t.TempDir()
	const script = `[ -e ran ] && exit; touch ran; until [ -e go ]; do sleep 0.01; done; kill -TERM $$`
	j := Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c", script}, Dir: dir}}))
	<-w.Node.When(func() bool { return w.core.Running() == 1 })
	stopped := make(chan error)
	go func() { stopped <- w.Shutdown(t.Context()) }()
	<-w.Node.When(func() bool { return w.core.Status().Draining })
	Must(0, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))(t)
	Must(0, <-stopped)(t)
	startWorker(t, s, Config{Slots: 1})
	if r := Succeed(t, j, 1)[0]; r.Attempt != 2 {
		t.Errorf("got %+v", r)
	}
}
