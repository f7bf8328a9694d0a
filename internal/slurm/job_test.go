package slurm

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEnclosing(t *testing.T) {
	const node = "SLURM_JOB_ID=7 SLURMD_NODENAME=n SLURM_CPUS_ON_NODE=8 "
	for variables, want := range map[string]Job{
		"":                               {},
		"SLURM_JOB_ID=7":                 {},
		node + "SLURM_MEM_PER_CPU=2":     {"7", 8, 16 << 20},
		node + "SLURM_MEM_PER_NODE=1024": {"7", 8, 1 << 30},
		node + "SLURM_MEM_PER_NODE=1024 SLURM_CPUS_PER_TASK=2":                 {"7", 2, 1 << 28},
		node + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2": {"7", 8, 0},
		node + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_NUM_NODES=1": {"7", 0, 0},
	} {
		t.Run(variables, func(t *testing.T) {
			for _, name := range append([]string{"SLURM_JOB_ID", "SLURMD_NODENAME"}, jobVariables...) {
				t.Setenv(name, "")
			}
			for pair := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			if got, found := Enclosing(); got != want || found != (want.ID != "") {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestTimeLeft(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"UNLIMITED": 0, "0:00": 1, "0:31": 30 * time.Second, "59:01": 59 * time.Minute, "2:00:01": 2 * time.Hour, "3-04:00:01": 76 * time.Hour,
		"NOT_SET": -1, "INVALID": -1, "5": -1, "": -1, "1:2:3:4:5": -1,
	} {
		if got, err := parseTimeLeft(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	t.Setenv("SLURM_JOB_END_TIME", strconv.FormatInt(time.Now().Add(100*time.Hour).Unix(), 10))
	if got, err := (Job{ID: "7"}).TimeLeft(t.Context()); err != nil || got.Round(time.Hour) != 100*time.Hour {
		t.Errorf("by the environment: %v, %v", got, err)
	}
}

func FuzzParseTimeLeft(f *testing.F) {
	f.Add("365-23:59:59")
	f.Fuzz(func(t *testing.T, text string) {
		if left, err := parseTimeLeft(text); err == nil && left <= 0 && text != "UNLIMITED" {
			t.Errorf("%q gives %v", text, left)
		}
	})
}
