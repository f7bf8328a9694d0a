// Package probe has the pieces of batch sampling and late binding, as in Sparrow (Ousterhout et
// al., SOSP 2013): a [Sampler] picks the slots to probe, a worker keeps the reservations that
// probes leave in a [Queue], and [Unbound] hands out a job's tasks as workers claim them.
//
// It departs from the paper in two ways. Slots are sampled, not machines, so a big worker counts
// for more. And reservations may be served by [Rank] instead of first come, first served.
//
// The package is pure: time and randomness are passed in.
package probe
