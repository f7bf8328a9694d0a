// Package bench measures scheduling: it makes or reads a [Workload], runs it through a
// deterministic simulation of a cluster, and sums up the response times in a [Report].
//
// [Simulate] drives the same state machines as the daemons, so its figures are figures of the
// product, given its model of the network. It also has four yardsticks, which are models only.
package bench

//go:generate go run ./internal/gensample testdata/sample.tr
