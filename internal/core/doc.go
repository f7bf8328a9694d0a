// Package core has no code of its own. The packages beneath it are the scheduler and the worker as state machines,
// and the messages between them. They are pure: an event goes in with the time, effects come out in an outbox,
// and there is no socket, goroutine, lock or log. The daemons and the simulator are two shells around these same machines.
//
// A shell drives an owner.Scheduler or a worker.Worker. Package worker says what a worker's shell does. A scheduler's does this:
//
//   - After each call it carries out and resets the Outbox, and asks NextWake when to call Tick.
//     An early Tick is harmless.
//   - It delivers messages with Receive, in order per pair of nodes. Messages may be lost only
//     with their link, which it reports to both ends: as away, so that the attempts can be adopted
//     over the next link, and as down once the other end is known to be dead. Package session decides which.
//   - It links to each worker, and calls WorkerUp with the worker's Status and Held from just before.
//   - It says which scheduler is the central, once linked to it. The central is part of that Scheduler.
//   - It gossips what the Outbox marks as changed, and passes what others gossip to SetOccupancy, SetProfile and SetUsage.
//   - It solves Outbox.Plan away from the events, within a budget, and hands it to Planned.
//     An answer that is late or never comes only costs time.
//   - For durable jobs, the leader of a journal runs a Scheduler with the journal's id, which starts with Resume.
//     The shell puts Outbox.Entries, and all that this scheduler says, through a session.Gate, and applies what is
//     committed to a ledger.Ledger.
package core
