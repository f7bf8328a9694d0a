package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/harrier-sched/harrier/internal/job"
)

// The exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitInterrupted = 128 + int(syscall.SIGINT)
	exitPipe        = 128 + int(syscall.SIGPIPE)
)

// ErrReported makes a command exit with status 1 and say nothing more.
var ErrReported = errors.New("the failure has been reported")

// Process is what a command's Run method gets.
type Process struct {
	// Stop ends at the first INT, TERM or HUP, and StopNow at the second.
	Stop, StopNow  context.Context
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main reads the command line into a kong grammar, runs the chosen command, and returns the exit status.
func Main(name, description string, grammar any) int {
	p := &Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	p.Stop, p.StopNow = watchSignals()
	paceCollector()
	chosen, err := parse(name, description, grammar, os.Args[1:])
	if err == nil {
		err = chosen.Run(p)
	}
	status := exitStatus(err)
	if status != exitOK && status != exitInterrupted && status != exitPipe && !errors.Is(err, ErrReported) {
		fmt.Fprintf(p.Stderr, "%s: %s\n", name, strings.Map(harmless, err.Error()))
	}
	return status
}

// harmless keeps a name that a message quotes from acting on the terminal.
func harmless(c rune) rune {
	if unicode.IsControl(c) && c != '\n' && c != '\t' {
		return unicode.ReplacementChar
	}
	return c
}

func watchSignals() (first, second context.Context) {
	// Once it is asked for, a closed stdout is an error from Write instead of sudden death.
	// Ignoring the signal would do the same, but tasks would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second
}

func exitStatus(err error) int {
	code, refused := errors.AsType[job.Code](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case code == job.Unavailable, code == job.JobLost, code == job.Overloaded:
		return exitUnreachable
	case refused:
		return exitUsage
	case errors.Is(err, syscall.EPIPE):
		return exitPipe
	}
	return exitFailed
}
