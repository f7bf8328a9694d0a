package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// askTimeout bounds the wait for a controller that is busy or away.
const askTimeout = 20 * time.Second

// JobLabel is the label in which a worker has the id of its job.
const JobLabel = "slurm_job"

// jobVariables are set only in some jobs, so a job that is submitted from another would inherit them.
var jobVariables = []string{"SLURM_JOB_END_TIME", "SLURM_CPUS_PER_TASK", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_STEP_ID"}

// Job is this process's part of a Slurm job. What Slurm does not say is zero.
type Job struct {
	ID     string
	CPUs   int
	Memory int64 // bytes
}

func number(variable string) int {
	n, _ := strconv.Atoi(os.Getenv(variable)) // zero if it is not set
	return max(0, n)
}

// Enclosing reads the job that this process runs in. The shell of salloc is in none, since it is not on one of the job's nodes.
func Enclosing() (_ Job, found bool) {
	j := Job{ID: os.Getenv("SLURM_JOB_ID")}
	if j.ID == "" || os.Getenv("SLURMD_NODENAME") == "" {
		return Job{}, false
	}
	onNode := number("SLURM_CPUS_ON_NODE")
	j.CPUs = number("SLURM_CPUS_PER_TASK")
	if alone := os.Getenv("SLURM_STEP_ID") == "" || number("SLURM_STEP_NUM_TASKS") == number("SLURM_STEP_NUM_NODES"); alone {
		j.CPUs = cmp.Or(j.CPUs, onNode)
	}
	const mebibyte = 1 << 20
	j.Memory = cmp.Or(int64(number("SLURM_MEM_PER_NODE"))*int64(j.CPUs)/int64(max(1, j.CPUs, onNode)), int64(number("SLURM_MEM_PER_CPU"))*int64(j.CPUs)) * mebibyte
	return j, true
}

// TimeLeft is zero for a job with no limit. Where Slurm has not put the end in the environment, it asks squeue.
func (j Job) TimeLeft(ctx context.Context) (time.Duration, error) {
	if end := number("SLURM_JOB_END_TIME"); end > 0 {
		return max(1, time.Until(time.Unix(int64(end), 0))), nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	text, err := Output(Command(ctx, "squeue", "--noheader", "--jobs="+j.ID, "--format=%i %A %L"))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(text) { // the id of an array's last job also stands for the whole array
		if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == j.ID || fields[1] == j.ID) {
			return parseTimeLeft(fields[2])
		}
	}
	return 0, fmt.Errorf("squeue does not list the job %s", j.ID)
}

// parseTimeLeft reads [[days-]hours:]minutes:seconds. It leaves out a second, since Slurm has dropped the fraction of the present one.
func parseTimeLeft(text string) (time.Duration, error) {
	if text == "UNLIMITED" {
		return 0, nil
	}
	parts, units := strings.Split(strings.Replace(text, "-", ":", 1), ":"), []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}
	var left time.Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil || len(parts) < 2 || len(parts) > len(units) {
			return 0, fmt.Errorf("squeue gives the time left as %.40q", text)
		}
		left += time.Duration(n) * units[len(parts)-1-i]
	}
	return max(1, left-time.Second), nil
}
