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

func harrierCommands(l *lab) ([]float64, error) {
	return commandRate(l, l.program("harrier"), "run", "-j", "16", "--")
}

func xargsCommands(l *lab) ([]float64, error) { return commandRate(l, "xargs", "-P16", "-n1") }

// commandRate times a launcher, whose exit status says whether every command succeeded. Since true
// leaves no trace, a first pass with echo shows that the launcher runs each input once.
func commandRate(l *lab, launcher string, flags ...string) ([]float64, error) {
	launch := func(name string, inputs []string) (string, error) {
		program, err := exec.LookPath(name)
		if err != nil {
			return "", err
		}
		var stdout, stderr strings.Builder
		cmd := l.command(launcher, append(slices.Clone(flags), program)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(inputs, "\n")+"\n"), &stdout, &stderr
		if err := cmd.Run(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
		}
		return stdout.String(), nil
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
