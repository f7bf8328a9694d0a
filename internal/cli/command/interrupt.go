package command

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// Interruptibly gives up on read when ctx ends, since a file may be huge, a terminal or a pipe.
// The process must then exit, as read goes on.
func Interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// CheckOutput finds the usual mistakes in the name of a file to write, if there is one, before the work has been waited for.
func CheckOutput(flag, path string) error {
	if path == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(path) + "/"); err != nil {
		return job.Errorf(job.Invalid, "%s: %v; create the folder first", flag, err)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return job.Errorf(job.Invalid, "%s: %q is a folder; name a file", flag, path)
	}
	return nil
}

// CheckImage is CheckOutput for a plot.
func CheckImage(flag, path string) error {
	if format := ImageFormat(path); path != "" && format != "svg" && format != "png" {
		return job.Errorf(job.Invalid, "%s: %q names no format; end it in .svg or .png", flag, path)
	}
	return CheckOutput(flag, path)
}

// ImageFormat is what a file's name ends in.
func ImageFormat(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}
