// Package hardware finds out what this process has to offer tasks: CPUs, memory and GPUs.
package hardware
