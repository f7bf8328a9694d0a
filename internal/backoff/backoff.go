// Package backoff gives the lengths of pauses that grow, as between tries of something that keeps
// failing. It is pure: the caller keeps the last pause, and does the waiting.
package backoff

import "time"

// Doubling is a series of pauses, each twice as long as the last, from First up to Longest.
type Doubling struct {
	First, Longest time.Duration
}

// After is the pause that follows one. After(0) is First, so a zero value starts the series.
func (d Doubling) After(last time.Duration) time.Duration {
	return min(max(2*last, d.First), d.Longest)
}

// Nth is the pause that has n before it, for a caller that counts failures and keeps no pause.
func (d Doubling) Nth(n int) time.Duration {
	pause := d.First
	for ; n > 0 && pause < d.Longest; n-- {
		pause = d.After(pause)
	}
	return pause
}
