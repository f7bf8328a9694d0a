// Package hardware finds out what this process has to offer tasks: CPUs, memory and GPUs. It also
// tells a process which share of them is its own.
package hardware
