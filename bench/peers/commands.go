package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	timedCommands   = 2000
	checkedCommands = 100
)

var commands = workload{
	name: "commands", rounds: 15, figures: []string{"commands a second"},
	sides: []side{
		{name: "Harrier, as `harrier run -j 16`", beside: "xargs", measure: func(l *lab) ([]float64, error) {
			return launcherRate(l, l.program("harrier"), "run", "-j", "16", "--")
		}},
		{name: "xargs", measure: func(l *lab) ([]float64, error) { return launcherRate(l, "xargs", "-P16", "-n1") }},
		{name: "Harrier, through a cluster", beside: "xargs", measure: on(harrierWith(), commandRate)},
		{name: "NATS", beside: "xargs", measure: on(startNATS, commandRate), rounds: 3},
		{name: "asynq", beside: "xargs", measure: on(startAsynq, commandRate), rounds: 3},
		{name: "GNU parallel", beside: "xargs", rounds: 1, measure: func(l *lab) ([]float64, error) {
			return launcherRate(l, "parallel", "-j16")
		}},
	},
}

func commandRate(l *lab, c cluster) ([]float64, error) {
	program, err := exec.LookPath("true")
	if err != nil {
		return nil, err
	}
	if _, err := timed(l.ctx, c, job{tasks: checkedCommands, program: program}); err != nil {
		return nil, err
	}
	took, err := timed(l.ctx, c, job{tasks: timedCommands, program: program})
	return []float64{timedCommands / took}, err
}

// launcherRate times a launcher, whose exit status says whether every command succeeded. Since true
// leaves no trace, a first pass with echo shows that the launcher runs each input once.
func launcherRate(l *lab, launcher string, flags ...string) ([]float64, error) {
	launch := func(name string, inputs []string) (string, error) {
		program, err := exec.LookPath(name)
		if err != nil {
			return "", err
		}
		return l.output(strings.Join(inputs, "\n")+"\n", launcher, append(slices.Clone(flags), program)...)
	}
	inputs := make([]string, timedCommands)
	for i := range inputs {
		inputs[i] = strconv.Itoa(timedCommands + i) // of one width, so that they are sorted
	}

	echoed, err := launch("echo", inputs[:checkedCommands])
	if err != nil {
		return nil, err
	}
	if got := slices.Sorted(strings.FieldsSeq(echoed)); !slices.Equal(got, inputs[:checkedCommands]) {
		return nil, fmt.Errorf("echo did not run once for each of %d inputs, but printed %q", checkedCommands, got)
	}
	start := time.Now()
	_, err = launch("true", inputs)
	return []float64{timedCommands / time.Since(start).Seconds()}, err
}
