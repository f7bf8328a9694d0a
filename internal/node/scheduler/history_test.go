package scheduler

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestWhatWasLearnedOutlivesARestart(t *testing.T) {
	for file, durable := range map[string]bool{ordinaryHistory: false, durableHistory: true} {
		cfg, spec := Config{Central: true, DataDir: t.TempDir()}, job.Spec{Name: "nightly", Durable: durable, WaitForWorkers: true}
		s := startScheduler(t, cfg)
		w := startWorker(t, s, worker.Config{Slots: 1})
		Succeed(t, Submit(t, Dial(t, s), spec, []job.Task{{Func: "echo"}}), 1)
		_ = w.Shutdown(Ended()) // it has nothing to wait for
		s.Close()

		learnedAfterRestart := func(tenant string) job.Learned {
			s := startScheduler(t, cfg)
			defer s.Close()
			c := Dial(t, s)
			spec.Tenant = tenant
			return Must(c.Explain(t.Context(), Submit(t, c, spec, []job.Task{{Func: "other"}}).ID()))(t).Learned
		}
		if got := learnedAfterRestart(""); got.From != job.FromName || got.Jobs != 1 || got.Took <= 0 {
			t.Errorf("%s: it has learned %+v", file, got)
		}
		if got := learnedAfterRestart("other"); got != (job.Learned{}) {
			t.Errorf("%s: another tenant is shown %+v", file, got)
		}
		Must(0, os.WriteFile(filepath.Join(cfg.DataDir, file), []byte("damaged"), 0o600))(t)
		if got := learnedAfterRestart(""); got != (job.Learned{}) {
			t.Errorf("%s: from a damaged file it has learned %+v", file, got)
		}
	}
}
