package executor

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

func TestLoweredProcessServesNoOtherCall(t *testing.T) {
	set, plain := start(t, nil)
	with := func(p *proc.Control) worker.Func {
		return as(set, worker.Task{Share: hardware.Share{Threads: 1}, Control: p}, "")
	}
	var late, early, midway proc.Control
	pid := mustTell(t, with(&late), "pid")
	late.Lower()
	if next := mustTell(t, plain, "pid"); next != pid {
		t.Errorf("lowering a call that had ended put process %s in place of %s", next, pid)
	}

	begun := filepath.Join(t.TempDir(), "begun")
	if err := syscall.Mkfifo(begun, 0o600); err != nil {
		t.Fatal(err)
	}
	early.Lower()
	go func() {
		_, _ = os.ReadFile(begun)
		midway.Lower()
	}()
	const bothIdle = `[ "$(cut -d' ' -f41 /proc/$PPID/stat /proc/$$/stat | uniq)" = 5 ]`
	for p, condition := range map[*proc.Control]string{&early: bothIdle, &midway: `${told:-tee ` + begun + `}; told=:; ` + bothIdle} {
		warm := set.pools[0].shelf.idle[0]
		if got := mustTell(t, with(p), "until "+condition); got != pid {
			t.Errorf("process %s answered in place of %s", got, pid)
		}
		next := mustTell(t, plain, "pid")
		if next == pid {
			t.Fatal("the lowered process served another call")
		}
		<-warm.gone
		pid = next
	}
}
