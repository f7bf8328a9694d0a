package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier"
)

// noopPause keeps the no-ops from taking much of the machine themselves.
const noopPause = 2 * time.Millisecond

func noops(ctx context.Context, addr string, command []string) error {
	client, err := harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{addr}, TLSDir: tlsDir})
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := noop(ctx, client); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	ended, start := make(chan error, 1), time.Now()
	go func() { ended <- cmd.Run() }()
	var times []float64
	for len(times) == 0 || len(ended) == 0 {
		took, err := noop(ctx, client)
		if err != nil {
			return err
		}
		times = append(times, took.Seconds()*1000)
		time.Sleep(noopPause)
	}
	if err := <-ended; err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	slices.Sort(times)
	peak, n := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, len(times)
	fmt.Printf("%.2f %.0f %d %.2f %.2f %.2f\n", time.Since(start).Seconds(), peak, n, times[n/2], times[n*99/100], times[n-1])
	return nil
}

func noop(ctx context.Context, client *harrier.Client) (time.Duration, error) {
	start := time.Now()
	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "noop"}}})
	if err == nil {
		_, err = job.Wait(ctx)
	}
	return time.Since(start), err
}
