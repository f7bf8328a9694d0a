// Package daemon is what a scheduler and a worker have in common. A Node is a lock, a clock and
// links, and a Member gives a node its place in a cluster: ports and gossip.
//
// Whichever goroutine has an event takes the node's lock, steps the core, carries out the effects,
// and writes to the links once it has let go. So a message passes through a node without changing
// goroutine.
package daemon
