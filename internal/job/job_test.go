package job

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestBadTasksAreRefusedByField(t *testing.T) {
	for want, task := range map[string]Task{
		"tasks[5]: it has nothing to run": {},
		"tasks[5]: it has both":           {Func: "f", Command: &Command{Args: []string{"x"}}},
		"tasks[5].input":                  {Input: []byte("x"), Command: &Command{Args: []string{"x"}}},
		"tasks[5].command: it names no":   {Command: &Command{Args: []string{""}}},
		"tasks[5].command: an argument":   {Command: &Command{Args: []string{"x", "\x00"}}},
		"tasks[5].env":                    {Command: &Command{Args: []string{"x"}, Env: []string{"=v"}}},
		"tasks[5].dir":                    {Command: &Command{Args: []string{"x"}, Dir: "\x00"}},
		"tasks[5].id":                     {Func: "f", ID: strings.Repeat("x", MaxName+1)},
		"tasks[5].retries":                {Func: "f", Overrides: &Overrides{Retries: new(-1)}},
		"tasks[5].timeout":                {Func: "f", Overrides: &Overrides{Timeout: new(-time.Second)}},
		"tasks[5]: over the limit":        {Func: "f", Input: make([]byte, MaxTaskSize+1)},
	} {
		if err := ValidateTasks(4, []Task{{Func: "fine"}, task}); err == nil || !strings.Contains(err.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := ValidateTasks(MaxTasks, []Task{{Func: "f"}}); err == nil || !errors.Is(err, TooLarge) {
		t.Errorf("one task too many: %v", err)
	}
}

func TestATaskOverridesItsJobEvenWithZero(t *testing.T) {
	spec := Spec{Timeout: time.Second, Retries: 3}
	plain, zero := &Task{}, &Task{Overrides: &Overrides{Timeout: new(time.Duration(0)), Retries: new(0)}}
	if spec.TimeoutOf(plain) != time.Second || spec.RetriesOf(plain) != 3 || spec.TimeoutOf(zero) != 0 || spec.RetriesOf(zero) != 0 {
		t.Error("the overrides were not honoured")
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"250ms": 250 * time.Millisecond, "1.51": 1510 * time.Millisecond, "0": 0, "1h30m": 90 * time.Minute} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5 sec", "NaN", "Inf", "1e30"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q passed for %v", text, got)
		}
	}
}
