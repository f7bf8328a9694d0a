// Package sim is a shell around the state machines of package core, with a simulated clock,
// network and gossip. It jumps from event to event, so idle time costs nothing, and it has no
// goroutine, so one seed gives one run.
//
// A node learns of others only through messages and gossip. The shell alone knows how long a task
// will run, and it checks on the way that no worker is overbooked and that each task has exactly
// one result.
//
// The files named fault*.go replace the perfect network, clients and tasks with ones that fail, and
// follow what package node does about that. A run without faults keeps none of their state.
package sim
