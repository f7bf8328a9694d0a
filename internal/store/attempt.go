package store

import "context"

// Attempt is one try of a task, within its job.
type Attempt struct{ Index, Number int }

type attemptKey struct{}

// AsAttempt says for whom blobs are put into a job, so that its owner can let go of them when that needs them no more.
func AsAttempt(ctx context.Context, a Attempt) context.Context {
	return context.WithValue(ctx, attemptKey{}, a)
}

// AttemptOf is zero unless the context names one.
func AttemptOf(ctx context.Context) Attempt {
	a, _ := ctx.Value(attemptKey{}).(Attempt)
	return a
}
