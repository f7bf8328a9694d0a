package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

type workerFlags struct {
	Addr         string `env:"HARRIER_ADDR"`
	Slots        int
	DrainTimeout time.Duration `default:"25s"`
	MaxOutput    Size
}

type program struct {
	Worker workerFlags `cmd:""`
}

func TestBothSpellingsReadTheSameVariables(t *testing.T) {
	t.Setenv("HARRIER_ADDR", "here:1")
	t.Setenv("HARRIER_WORKER_SLOTS", "3")
	t.Setenv("HARRIER_WORKER_DRAIN_TIMEOUT", "9s")
	t.Setenv("HARRIER_WORKER_MAX_OUTPUT", "")
	want := workerFlags{Addr: "here:1", Slots: 3, DrainTimeout: 1500 * time.Millisecond}
	var alone workerFlags
	if _, err := parse("worker", "", &alone, []string{"--drain-timeout", "1.5"}); err != nil || alone != want {
		t.Errorf("worker: got %+v, %v", alone, err)
	}
	var nested program
	if _, err := parse("harrier", "", &nested, []string{"worker", "--drain-timeout=1.5"}); err != nil || nested.Worker != want {
		t.Errorf("harrier worker: got %+v, %v", nested.Worker, err)
	}
}

func TestAnEmptyFlagCountsAsNotGiven(t *testing.T) {
	t.Setenv("HARRIER_ADDR", "here:1")
	t.Setenv("HARRIER_X_TOKEN_FILE", "file")
	var got struct {
		Addr      []string `env:"HARRIER_ADDR"`
		Join      []string
		TokenFile string
		Listen    string `default:"usual"`
		Task      *string
		Dir       string `required:""`
	}
	_, err := parse("x", "", &got, []string{"--addr", "", "--join", "a", "--join=", "--token-file", "", "--listen=", "--task", "", "--dir", "d"})
	if err != nil || fmt.Sprint(got.Addr, got.Join) != "[here:1] [a]" || got.TokenFile != "file" || got.Listen != "usual" || got.Task == nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parse("x", "", &got, []string{"--dir", ""}); exitStatus(err) != 2 || !strings.Contains(err.Error(), "--dir is empty") {
		t.Errorf("got %v", err)
	}
}

func TestSizesAndNegativeNumbers(t *testing.T) {
	var got workerFlags
	if _, err := parse("worker", "", &got, []string{"--max-output", "512MiB", "--slots", "-1"}); err != nil || got.MaxOutput != 512<<20 || got.Slots != -1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesNameTheFlagAndTheHelp(t *testing.T) {
	for flag, want := range map[string]string{
		"--drain-timeout=5 sec": `--drain-timeout: "5 sec" is not a duration`,
		"--max-output=lots":     `--max-output: "lots" is not a size`,
		"--slot=1":              `unknown flag --slot`,
	} {
		_, err := parse("harrier", "", new(program), []string{"worker", flag})
		if exitStatus(err) != 2 || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "harrier worker --help") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestExitStatus(t *testing.T) {
	for err, want := range map[error]int{
		nil:                                     0,
		ErrReported:                             1,
		errors.New("disk full"):                 1,
		job.Errorf(job.Unschedulable, "no gpu"): 2,
		job.Errorf(job.Unauthorized, "who?"):    2,
		job.Errorf(job.Unavailable, "gone"):     3,
		context.Canceled:                        130,
		fmt.Errorf("stdout: %w", syscall.EPIPE): 141,
	} {
		if got := exitStatus(err); got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}
