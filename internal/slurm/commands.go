package slurm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command is one of Slurm's. It is deaf to the terminal's Ctrl-C, which could leave a job submitted and its id unread.
// It gets no variable that would narrow what squeue lists or scancel cancels, or describe the job that this process is in.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		variable, _, _ := strings.Cut(pair, "=")
		return strings.HasPrefix(variable, "SQUEUE_") || strings.HasPrefix(variable, "SCANCEL_") || slices.Contains(jobVariables, variable)
	})
	return cmd
}

// Output runs a command. Its error has what Slurm said, on one line.
func Output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		said := strings.ReplaceAll(strings.TrimSpace(complaint.String()), "\n", "; ")
		return "", fmt.Errorf("%s: %w%s", cmd.Args[0], err, strings.TrimSuffix(": "+said, ": "))
	}
	return strings.TrimSpace(string(output)), nil
}
