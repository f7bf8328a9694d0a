// Package sweep turns a command and its inputs, written as for GNU parallel, into the commands of tasks.
//
// A list yields records: arguments, numbers or lines. Each is a row of one value, or of several if it is
// divided into columns. The rows of all lists are combined, and -N gathers several combinations, to make
// one task's Input. With --pipe an Input is a block of bytes instead. A template, which is made before any
// task, puts an Input's values into the command.
package sweep
