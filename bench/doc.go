// Package bench measures scheduling: it makes or reads a [Workload], runs it through a real
// cluster or a deterministic simulation of one, and sums up the response times in a [Report].
//
// [Run] is the load generator. In an open loop it times each job from when it was due, so a stall
// counts against every job that it held up. It can write every job to a file; [Merge] makes one report of
// several such files, and [Compare] tells two sets of them apart from noise.
//
// [Simulate] drives the same state machines as the daemons, so its figures are figures of the
// product, given its model of the network. It also has four yardsticks, which are models only.
package bench

//go:generate go run ./internal/gensample testdata/sample.tr
