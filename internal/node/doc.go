// Package node is the shell around the cores: it drives them with real links, clocks, gossip and
// processes.
//
// Each node has one lock. Whichever goroutine has an event takes it, steps the core, carries out
// the effects, and writes to the links once it has let go. So a message passes through a node
// without changing goroutine.
package node
