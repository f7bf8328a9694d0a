package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// cpu is the time for which a daemon's threads have run. It needs Linux, where schedstat has
// nanoseconds; the ticks of stat are too coarse for an idle process.
func (d *daemon) cpu() (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", d.Process.Pid)) // the pattern is sound
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		var ran time.Duration
		if err == nil {
			_, err = fmt.Sscan(string(text), &ran)
		}
		if err != nil {
			return 0, err
		}
		total += ran
	}
	if total == 0 {
		return 0, fmt.Errorf("/proc/%d has no schedstat; this workload needs Linux", d.Process.Pid)
	}
	return total, nil
}

// cpuDuring is each daemon's CPU time while something happens, and how long that took.
func cpuDuring(daemons []*daemon, happen func() error) (used []float64, seconds float64, err error) {
	used = make([]float64, len(daemons))
	add := func(sign float64) error {
		for i, d := range daemons {
			ran, err := d.cpu()
			if err != nil {
				return err
			}
			used[i] += sign * ran.Seconds()
		}
		return nil
	}
	start := time.Now()
	if err = add(-1); err == nil {
		err = happen()
	}
	if seconds = time.Since(start).Seconds(); err == nil {
		err = add(1)
	}
	return used, seconds, err
}

// peakMegabytes is the most that a daemon has had resident.
func (d *daemon) peakMegabytes() (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("%w; this workload needs Linux", err)
	}
	_, rest, _ := strings.Cut(string(text), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
