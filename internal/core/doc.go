// Package core holds the scheduler, the central and the worker as state machines, and the
// messages between them. It is pure: an event goes in with the time, effects come out in an
// [Outbox], and there is no socket, goroutine, lock or log. The daemons and the simulator are
// two shells around these same machines.
//
// A shell does this:
//
//   - After each call it carries out and resets the Outbox, and asks NextWake when to call Tick.
//     An early Tick is harmless.
//   - It delivers messages with Receive, in order per pair of nodes. Messages may be lost only
//     with their link, which it reports to both ends: as away, so that the attempts can be adopted
//     over the next link, and as down once the other end is known to be dead.
//   - It links each worker to each scheduler: [Worker.SchedulerUp], and [Scheduler.WorkerUp] with
//     [Worker.Status] and [Worker.Held] from just before. Workers send each other only [Steal],
//     which may be lost.
//   - It tells each worker its share of the reserve, by [Settings.Shares], and every node which
//     scheduler is the central, once linked to it. The central is part of that [Scheduler].
//   - It gossips what the Outbox marks as changed. A [Flag] goes onto the workers' [Board], and
//     [Worker.FlagRaised] is called on at least those that are [Worker.Idle]. [Occupancy] goes
//     to [Scheduler.SetOccupancy], profiles to [Scheduler.SetProfile], and [Usage] to
//     [Scheduler.SetUsage].
//   - It runs each attempt in Outbox.Starts and calls [Worker.Finished] when that has stopped,
//     also after a kill.
//   - It solves Outbox.Plan away from the events, within a budget, and hands it to [Scheduler.Planned].
//     An answer that is late or never comes only costs time.
//   - For durable jobs, the leader of a journal runs a Scheduler with the journal's id, which starts
//     with [Scheduler.Resume]. The shell commits Outbox.Entries to a [Ledger], and lets nothing out
//     of that scheduler before the entries up to that moment are committed. It commits a batch, if
//     only an empty one, after each link has opened, so a deposed leader says nothing at all.
//
// The four policies are combinations of the mechanisms in [Policy].
package core
