package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The cluster of a replay has 330 slots, and the settings that Eagle's authors give NYH_trace90.
// A task that sleeps loses nothing to a guest, and a simulated one does, so under lending long jobs end sooner live.
const (
	replayWorkers    = 33
	replaySlots      = 10
	replaySchedulers = 4
	replayCutoff     = 1510 * time.Millisecond
	simulatedSeeds   = 5
)

var (
	harrierPolicy = []string{"--policy", "harrier"}
	eaglePolicy   = []string{"--policy", "eagle", "--reserve", "0.1"}
)

var replay = workload{
	name: "trace", rounds: 1, lasts: 20 * time.Minute,
	figures: []string{"short p50, s", "short p90, s", "long p50, s"},
	sides: []side{
		{name: "`harrier`, live", beside: "`harrier`, simulated", measure: replayLive(harrierPolicy, "exact")},
		{name: "`harrier`, simulated", measure: replaySimulated(harrierPolicy, "exact")},
		{name: "`harrier`, no estimates, live", beside: "`harrier`, no estimates, simulated", measure: replayLive(harrierPolicy, "none")},
		{name: "`harrier`, no estimates, simulated", measure: replaySimulated(harrierPolicy, "none")},
		{name: "`eagle`, live", beside: "`eagle`, simulated", measure: replayLive(eaglePolicy, "exact")},
		{name: "`eagle`, simulated", measure: replaySimulated(eaglePolicy, "exact")},
	},
}

func (l *lab) cutoff() string { return time.Duration(float64(replayCutoff) / l.speedup).String() }

// spedUpTrace writes the trace with every time divided. Both sides read this one file, since the
// periods of gossip and heartbeats do not shrink with it.
func (l *lab) spedUpTrace() (string, error) {
	text, err := os.ReadFile(l.trace)
	if err != nil {
		return "", err
	}
	var out []byte
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		for i, field := range strings.Fields(line) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return "", fmt.Errorf("%s: %q is not a number; give a plain trace in the .tr format", l.trace, field)
			}
			if i != 1 { // the number of tasks
				value /= l.speedup
			}
			out = append(strconv.AppendFloat(out, value, 'f', -1, 64), ' ')
		}
		out = append(out, '\n')
	}
	path := filepath.Join(l.bin, "sped-up.tr")
	return path, os.WriteFile(path, out, 0o600)
}

// replayed runs harrier bench or harrier sim, which print the same report.
func (l *lab) replayed(args ...string) ([]float64, error) {
	trace, err := l.spedUpTrace()
	if err != nil {
		return nil, err
	}
	text, err := l.output("", l.program("harrier"), append(args, "--trace", trace, "--cutoff", l.cutoff(), "--json")...)
	if err != nil {
		return nil, err
	}
	var report struct {
		Short, Long struct{ P50, P90 float64 }
		Live        struct{ Behind bool }
	}
	if err = json.Unmarshal([]byte(text), &report); report.Live.Behind {
		err = errors.New("the generator fell behind; use an idle machine, or a lower -speedup")
	}
	return []float64{report.Short.P50, report.Short.P90, report.Long.P50}, err
}

func replayLive(policy []string, estimates string) func(*lab) ([]float64, error) {
	return func(l *lab) ([]float64, error) {
		c, err := startScheduler(l, append([]string{"--central", "--cutoff", l.cutoff()}, policy...)...)
		if err != nil {
			return nil, err
		}
		defer c.close()
		addrs := []string{c.addr}
		for len(addrs) < replaySchedulers {
			addr, err := l.start(harrierReady, l.program("scheduler"), "--listen", "127.0.0.1:0", "--join", c.addr)
			if err != nil {
				return nil, err
			}
			addrs = append(addrs, addr)
		}
		if err := c.addWorkers(replayWorkers, replaySlots); err != nil {
			return nil, err
		}
		// Each worker works out its share of the reserve, and of the lent slots, from its own list of members.
		if err := c.awaitGossip(replaySchedulers); err != nil {
			return nil, err
		}
		return l.replayed("bench", "--addr", strings.Join(addrs, ","), "--estimates", estimates)
	}
}

// replaySimulated takes the medians of a few seeds, which costs only seconds.
func replaySimulated(policy []string, estimates string) func(*lab) ([]float64, error) {
	return func(l *lab) (medians []float64, err error) {
		runs := make([][]float64, simulatedSeeds)
		for i := range runs {
			runs[i], err = l.replayed(append([]string{"sim", "--estimates", estimates, "--seed", strconv.Itoa(1 + i + l.round*simulatedSeeds),
				"--workers", strconv.Itoa(replayWorkers), "--slots", strconv.Itoa(replaySlots), "--schedulers", strconv.Itoa(replaySchedulers)}, policy...)...)
			if err != nil {
				return nil, err
			}
		}
		for i := range runs[0] {
			medians = append(medians, quantile(column(runs, i), 0.5))
		}
		return medians, nil
	}
}
