// Package scheduler is the shell around a scheduler's core.
//
// A Scheduler is the daemon: its port, its gossip, the cluster's settings and its peer of the
// journal. It hosts an owner for the jobs that its clients submit and, while it leads the journal,
// a second owner for the durable jobs. Each owner has a core, a lock and links of its own. The
// host uses its first owner's lock, and may take the second's while it holds that; never the reverse.
//
// An owner hands each message to one of its parts. Their methods need the owner's lock, unless
// they take it themselves.
package scheduler
