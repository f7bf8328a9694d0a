package proc

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const hostVariable = "PROC_TEST_HOST"

// As a host, this program has several threads. It says when they are all lowered, and then, if asked
// to, starts a session and says when that is lowered too.
func init() {
	mode := os.Getenv(hostVariable)
	if mode == "" {
		return
	}
	self := os.Getpid()
	fmt.Println(self)
	for all, idle := countThreads(self); idle < all; all, idle = countThreads(self) {
		continue
	}
	if mode == "session" {
		_, _ = syscall.Setsid()
		for nice := ""; nice != "19"; {
			_, nice, _ = autogroup(self)
		}
	}
	fmt.Println("lowered")
	time.Sleep(time.Hour)
}

func countThreads(pid int) (all, idle int) {
	threads, _ := os.ReadDir(procFile(pid, "task"))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_IDLE {
			idle++
		}
	}
	return len(threads), idle
}

// startHost runs a host as the command's grandchild. Its lines come on said, and end waits for it to be gone.
func startHost(t *testing.T, r *Runner, mode string, p *Control) (said chan string, end func()) {
	ctx, cancel := context.WithCancel(t.Context())
	said, over := make(chan string, 2), make(chan error)
	go func() {
		_, err := r.Run(ctx, Command{
			Args: shell(`("$1"; :); :`, os.Args[0]), Env: []string{hostVariable + "=" + mode}, Control: p,
			Stdout: writerFunc(func(b []byte) (int, error) {
				for word := range strings.FieldsSeq(string(b)) {
					said <- word
				}
				return len(b), nil
			}),
		})
		over <- err
	}()
	return said, func() {
		cancel()
		if err := receive(t, over); err != nil {
			t.Error(err)
		}
	}
}

func TestLoweringReachesEveryThreadOfAGrandchild(t *testing.T) {
	for _, early := range []bool{false, true} {
		var p Control
		if early {
			p.Lower()
		}
		said, end := startHost(t, newRunner(t, 0), "threads", &p)
		pid := number(t, receive(t, said))
		if _, idle := countThreads(pid); idle > 0 && !early {
			t.Errorf("%d threads are lowered unasked", idle)
		}
		p.Lower()
		receive(t, said)
		if all, idle := countThreads(pid); all < 2 || idle != all {
			t.Errorf("%d of %d threads are lowered", idle, all)
		}
		end()
	}
}

// Without root, the second of these sessions meets the system's limit on the rate of changes.
func TestLoweringReachesSessionsThatStartLater(t *testing.T) {
	own, before, err := autogroup(os.Getpid())
	if err != nil {
		t.Skip("this system has no autogroups: ", err)
	}
	r := newRunner(t, 0)
	for range 2 {
		var p Control
		p.Lower()
		said, end := startHost(t, r, "session", &p)
		pid := number(t, receive(t, said))
		receive(t, said)
		if group, nice, _ := autogroup(pid); group == own || nice != "19" {
			t.Errorf("the session is in %s, with nice %s", group, nice)
		}
		end()
	}
	if _, after, _ := autogroup(os.Getpid()); after != before {
		t.Errorf("the worker's own autogroup went from nice %s to %s", before, after)
	}
}

func TestShepherdPassesNoLowPriorityOn(t *testing.T) {
	const policy = `$(cut -d' ' -f41 /proc/self/stat)`
	r, describe := newRunner(t, 0), Command{Args: shell(`echo shepherd $PPID policy ` + policy + ` $(cat /proc/self/autogroup)`)}
	before := output(t, r, describe)
	var p Control
	p.Lower()
	shepherd := output(t, r, Command{Args: shell(`until [ ` + policy + ` = 5 ]; do :; done; echo shepherd $PPID policy`), Control: &p})
	if after := output(t, r, describe); after != before || !strings.HasPrefix(after, strings.TrimSpace(shepherd)) {
		t.Errorf("%q came before the lowered command's %q, and %q after it", before, shepherd, after)
	}
}
