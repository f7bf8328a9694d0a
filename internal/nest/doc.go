// Package nest tells a worker that one of its tasks waits for a job, so that it can lend the task's
// slot meanwhile, and tells the task what the jobs that it submits inherit.
//
// A function finds its [Parent] in its context. A process finds "ADDRESS TICKET" in [Variable], and
// connects to that address: an abstract Unix socket if it begins with @, and otherwise TCP on loopback.
//
//	process: TICKET and a newline
//	worker:  a [Heritage] as one line of JSON; it hangs up instead if the ticket has no running task
//	process: any byte, to begin a wait
//
// The wait ends with the connection, so a process that dies leaves nothing to undo. The worker hangs
// up when the task ends.
package nest
