// Package proc runs a worker's commands as operating-system processes, and sees
// to it that nothing of a command outlives it.
//
// Each command leads a process group, and signals go to the whole group. The
// leader is not reaped until the last signal has been sent, so the group's id
// cannot have passed to a stranger. A process that leaves the group, as a
// daemon does, is out of reach: it is neither killed nor waited for.
//
// If the program that holds the Runner is killed, a small shell that has been
// waiting for that kills every group that was running.
package proc
