package nest

import "context"

// WithoutLending is for a reading of results that goes on also while nobody waits for one.
func WithoutLending(ctx context.Context) context.Context {
	return context.WithValue(ctx, Key{}, noParent{})
}

type noParent struct{}

func (noParent) Heritage() Heritage { return Heritage{} }

func (noParent) Wait() (done func()) { return func() {} }
