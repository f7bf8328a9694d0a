package proc

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

// controlled is a script that has printed a line, to say that it is ready. Its $1 is a folder.
type controlled struct {
	Control
	t        *testing.T
	folder   string
	shepherd int
	cancel   context.CancelFunc
	exit     chan Exit
}

func beginControlled(t *testing.T, r *Runner, script string, atStart func(*Control)) *controlled {
	needLinux(t)
	ctx, cancel := context.WithCancel(t.Context())
	c := &controlled{t: t, folder: t.TempDir(), cancel: cancel, exit: make(chan Exit, 1)}
	ready, started := make(chan struct{}, 1), make(chan int, 1)
	tell := func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	}
	if atStart != nil {
		atStart(&c.Control)
	}
	go func() {
		defer close(c.exit)
		exit, err := r.Run(ctx, Command{
			Args: shell(script, c.folder), Control: &c.Control,
			Stdout: writerFunc(func(b []byte) (int, error) { tell(); return len(b), nil }),
			Started: func(pid int) {
				stat, _ := shepherd.ReadStat(pid)
				started <- stat.Parent
			},
			Lingering: func([]string) {},
		})
		if err != nil {
			t.Error(err)
		}
		c.exit <- exit
	}()
	t.Cleanup(func() {
		for range c.exit {
			continue
		}
	})
	c.shepherd = receive(t, started)
	if atStart == nil {
		receive(t, ready)
		eventually(t, "it takes orders", func() bool { c.mu.Lock(); defer c.mu.Unlock(); return c.watcher != nil })
	}
	return c
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("gave up waiting until ", what)
		}
	}
}

// states has a letter for each living process below one. A parent in vfork cannot stop before its child runs on.
func states(parent int) (letters string) {
	children, _ := shepherd.Children(parent)
	for _, pid := range children {
		below := states(pid)
		if stat, ok := shepherd.ReadStat(pid); ok && stat.State != 'Z' && (stat.State != 'D' || below == "") {
			letters += string(stat.State)
		}
		letters += below
	}
	return letters
}

func (c *controlled) awaitStopped() {
	c.t.Helper()
	eventually(c.t, "all its processes have stopped", func() bool {
		letters := states(c.shepherd)
		return letters != "" && strings.Trim(letters, "T") == ""
	})
}

func (c *controlled) awaitContinued() {
	c.t.Helper()
	eventually(c.t, "none of its processes is stopped", func() bool { return !strings.Contains(states(c.shepherd), "T") })
}

func (c *controlled) expectEnd() {
	c.t.Helper()
	if err := os.WriteFile(filepath.Join(c.folder, "end"), nil, 0o600); err != nil {
		c.t.Fatal(err)
	}
	if exit := receive(c.t, c.exit); exit.Code != 0 || exit.Killed != nil {
		c.t.Errorf("got %+v", exit)
	}
}

const untilEnd = `echo; until [ -e "$1/end" ]; do sleep 0.01; done`

func TestSuspendedCommandStandsStillAndThenEndsAsUsual(t *testing.T) {
	inner := ` sh -c '` + untilEnd + `' sh "$1"`
	for name, script := range map[string]string{
		"plain":             untilEnd,
		"own group":         "timeout 300" + inner,
		"own session":       "setsid -w timeout 300" + inner,
		"under job control": `exec setsid -w bash -c 'set -m; "$@"; exit $?' bash` + inner, // which fails if it sees its child stop
		"lingering":         "setsid" + inner + " & sleep 0.01",
	} {
		t.Run(name, func(t *testing.T) {
			c := beginControlled(t, newRunner(t, 0), script, nil)
			for range 5 {
				c.Suspend()
				c.awaitStopped()
				c.Resume()
				c.awaitContinued()
			}
			for range 100 {
				c.Suspend()
				c.Resume()
			}
			c.expectEnd()
		})
	}
}

func TestSuspensionCatchesAProcessThatKeepsForkingAndExiting(t *testing.T) {
	const hop = `setsid bash -c 'hop() { [ -e "$1/end" ] || { echo >>"$1/hops"; hop "$1" & }; }; echo; hop "$1"' bash "$1" & exec sleep 300`
	c := beginControlled(t, newRunner(t, 0), hop, nil)
	hops := func() int { text, _ := os.ReadFile(filepath.Join(c.folder, "hops")); return len(text) }
	for range 3 {
		c.Suspend()
		eventually(t, "it is caught", func() bool {
			letters := states(c.shepherd)
			return len(letters) > 1 && strings.Trim(letters, "T") == ""
		})
		before := hops()
		c.Resume()
		eventually(t, "it goes on", func() bool { return hops() > before+2 })
	}
	if err := os.WriteFile(filepath.Join(c.folder, "end"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c.cancel()
}

func TestSuspensionMayComeBeforeTheStart(t *testing.T) {
	c := beginControlled(t, newRunner(t, 0), untilEnd, (*Control).Suspend)
	c.awaitStopped()
	c.Resume()
	c.expectEnd()
}

func TestSuspendedCommandActsOnItsTERM(t *testing.T) {
	const tidy = `trap ': >"$1/$2"; exit' TERM; echo; while :; do sleep 0.01; done`
	c := beginControlled(t, newRunner(t, time.Hour), `trap 'wait; exit 7' TERM; setsid timeout 300 sh -c "$(cat <<'END'`+"\n"+tidy+"\nEND\n"+`)" sh "$1" tidied & wait`, nil)
	c.Suspend()
	c.awaitStopped()
	c.cancel()
	if exit := receive(t, c.exit); exit.Code != 7 {
		t.Errorf("got %+v", exit)
	}
	if _, err := os.Stat(filepath.Join(c.folder, "tidied")); err != nil {
		t.Error(err)
	}
}

func TestSuspensionOutlastsAStrayCONT(t *testing.T) {
	r := newRunner(t, time.Hour)
	c := beginControlled(t, r, "echo; exec sleep 300", nil)
	c.Suspend()
	c.awaitStopped()
	leader, _ := shepherd.Children(c.shepherd)
	if err := syscall.Kill(leader[0], syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	c.awaitStopped()
	r.Close()
	assertGone(t, leader[0])
}

func TestSuspensionSparesTheShepherdsNextCommand(t *testing.T) {
	r := newRunner(t, 0)
	for range 50 {
		var c Control
		output(t, r, Command{Args: []string{"true"}, Control: &c, Exited: c.Suspend, Started: func(int) {
			c.Suspend()
			time.AfterFunc(0, c.Resume)
		}})
	}
}
