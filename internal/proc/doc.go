// Package proc runs a worker's commands as operating-system processes, and sees to it that nothing
// of a command outlives it.
//
// Each running command has a [shepherd], which starts it, adopts its orphans, and kills them all
// when told to or when the worker dies. Shepherds are kept warm, so a command costs one process
// start. This package decides when a command is over, and asks politely before anything is killed.
// A command that is over within milliseconds wakes the worker once, and needs no goroutine for its output.
//
// A [Meter] measures a command, and holds it to a limit on memory: by looking at its processes, and with a cgroup where one is delegated.
//
// On macOS only the command's process group is within reach, and no limit holds.
package proc
