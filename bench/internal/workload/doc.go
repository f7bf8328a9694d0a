// Package workload generates jobs and reads them from traces, for the simulator and for load
// on a live cluster alike.
package workload
