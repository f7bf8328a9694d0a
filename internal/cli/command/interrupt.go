package command

import "context"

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
