// Package owner is the state machine of a scheduler, which owns jobs: it finds slots for their tasks,
// and delivers one result for each.
//
// [Scheduler] only routes events to its parts, and each part holds just the others that it needs.
// From the bottom:
//
//   - A [Job] has its tasks (package task) in groups, one for each need. The roster has the jobs.
//   - The queuer puts a job's groups where its class and its rank say (package backlog). Whatever changes a job calls it.
//   - The grouper makes groups, and siting and the judge choose the workers that each may go to.
//   - The binder answers claims with tasks, and outcomes takes what comes back.
//   - The policy is a ranking and a protocol, chosen once. The protocol seeks slots for waiting tasks.
//   - Leasing gathers the slots of gangs and leases, whose tasks go to those and to no backlog.
//   - Admission takes jobs in, and presence follows the workers' links.
//   - Upkeep ends each event, for the jobs that it has touched, and does what falls due.
package owner
