// Package worker is a worker's state machine. It is pure: an event goes in with the time, and its
// effects come out in an [Outbox].
//
// # How a task gets a slot
//
// A scheduler with waiting tasks, their owner, leaves a reservation in the worker's queue. When a slot
// is free, the worker picks a reservation and sends its owner a claim, which holds the slot until the
// answer comes. That answer is a grant of tasks, or of none. Each task starts as an [Attempt], whose outcome
// goes to the owner in a report, together with the next claim. A probe may also carry tasks, which start
// at once if there is room, and are handed back if not.
//
// # The parts
//
// [Worker] passes each event to the parts that it concerns. Each writes only its own state.
//
//	capacity    counts the slots and resources, and says what may start in those that are free
//	slots       starts attempts, times them out and ends them
//	hosts       has the attempts that can give way, in the order in which they do
//	bids        says what those would give up for a higher priority, or for a nested job
//	yielding    restarts, suspends and lowers them
//	batches     has the tiny tasks that were granted ahead of a free slot
//	queue       has the reservations; a space is the free room as each of them may use it
//	claims      asks for tasks, and holds room for them
//	leases      holds slots for gangs and leases, whose tasks need no claim
//	owners      has the schedulers, the reports for them and the outcomes that they may yet need
//	seclusion   keeps other tasks from starting after one that may kill the worker, and quiet before it
//	clearances  waits for the attempts of a job that has moved to stop
//	occupancy   is what the worker gossips
//	central     is what the central has been told
//	protocol    is all that differs between the policies: pooled, or perGroup with its stealing
//
// Package [fair] decides which tenant is served next.
//
// # What a shell does
//
//   - After each call it carries out and resets the Outbox, and asks [Worker.NextWake] when to call
//     [Worker.Tick]. An early Tick is harmless.
//   - It runs each attempt in Outbox.Starts, and calls [Worker.Finished] when that has stopped, also after a kill.
//     It stops those in Outbox.Suspends until they are in Outbox.Resumes, or are killed.
//   - When a scheduler's link opens, it sends [Worker.Status] and [Worker.Held], and then calls
//     [Worker.SchedulerUp]. When the link closes it calls [Worker.SchedulerAway], and once the
//     scheduler is known to be dead, [Worker.SchedulerDown].
//   - It delivers each link's messages in order to [Worker.Receive]. Workers send each other only
//     [proto.Steal], which may be lost.
//   - It passes on what gossip says, through [Worker.SetShare], [Worker.SetCentral] and the [Board], and calls
//     [Worker.FlagRaised] on at least the workers that are [Worker.Idle], and on all if the flag has a bid. It gossips [Worker.Occupancy]
//     when the Outbox says that this has changed.
package worker
