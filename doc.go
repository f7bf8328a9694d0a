// Package harrier runs tasks on a Harrier cluster, and embeds any part of one in a Go program.
//
// A [Client] submits jobs. It comes from [Dial], for a cluster that is already running; from
// [StartLocal], for a whole cluster inside this process; or from [StartScheduler], for a scheduler
// inside this process that shares a cluster's workers. [StartWorker] serves this program's
// functions to a cluster.
//
// A task is an OS command or a named function. [Define] names a typed function, and [Map] calls it
// on many inputs; [Client.Submit] takes any mix of tasks, and [Client.Open] starts a job that takes more as it runs.
//
// Workers need no shared disk. [JobSpec.Send] and [JobSpec.Return] move files, and [CreateValue] gives a
// function outputs of any size, which other tasks of its job read straight from its worker by a [Ref].
//
// An error from this package never means that a task failed: a task's fate is in its [Result].
// A config's zero value is its default, and a field whose zero is meaningful is a pointer.
package harrier
