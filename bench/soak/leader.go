package main

import (
	"context"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier"
)

// deposing outlasts an election.
const deposing = 3 * time.Second

// killableLeader names the owner of the durable jobs. The scheduler that is never killed would
// keep the lead for good once it had it, so it is frozen for the others to take over.
func (c *cluster) killableLeader(ctx context.Context) (name string, err error) {
	untouched := c.schedulers[0]
	if name, err = c.leader(ctx); err != nil || name != untouched.name {
		return name, err
	}
	if err := untouched.process.Signal(syscall.SIGSTOP); err != nil {
		return "", err
	}
	c.count("schedulers frozen while leading", 1)
	time.Sleep(deposing)
	if err := untouched.process.Signal(syscall.SIGCONT); err != nil {
		return "", err
	}
	return c.leader(ctx)
}

func (c *cluster) leader(ctx context.Context) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, hangTimeout)
	defer cancel()
	client, err := harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{c.schedulers[1].addr}, Token: c.token})
	if err != nil {
		return "", err
	}
	defer client.Close()
	job, err := client.Submit(ctx, harrier.JobSpec{Durable: true, Tasks: []harrier.TaskSpec{{Func: "noop"}}})
	if err != nil {
		return "", err
	}
	status, err := job.Status(ctx)
	return status.Scheduler, err
}
