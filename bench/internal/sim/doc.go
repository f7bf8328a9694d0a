// Package sim is a shell around the state machines under internal/core, with a simulated clock,
// network and gossip. It jumps from event to event, so idle time costs nothing, and it has no
// goroutine, so one seed gives one run.
//
// A node learns of others only through messages and gossip. The shell alone knows how long a task
// will run, and it checks on the way that no worker is overbooked and that each task has exactly
// one result.
//
// A run is a world (the clock, the workload and what is measured) and one of two clusters. In the
// perfect one nothing fails. The faulty one, in the files named fault*.go, has processes, links, a
// journal and clients that do. They carry out what package session decides, as the daemons and the
// real client do, and a referee checks the promises from outside.
package sim
