// Package socket is a connection for small messages that must not wait.
//
// Its reads and writes never block in the kernel, so on Linux they skip the runtime's bookkeeping
// for system calls. That bookkeeping wakes the monitor thread of an idle process on each message,
// which costs a third of the CPU time of a round trip. The price is that the monitor, which also
// pre-empts goroutines, may sleep on until the process's next timer: see [WakeMonitor].
package socket
