// Package moving has an average that forgets old samples.
package moving

// Average is the mean and the variance of recent samples. The zero value has none.
type Average struct{ Mean, Variance, Samples float64 }

// Add takes a sample. Memory is about how many samples count.
func (a *Average) Add(sample, memory float64) {
	a.Samples = min(a.Samples+1, memory)
	off := sample - a.Mean
	a.Mean += off / a.Samples
	a.Variance += (off*(sample-a.Mean) - a.Variance) / a.Samples
}
