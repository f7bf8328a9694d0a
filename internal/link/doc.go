// Package link carries messages over one persistent connection, opened as an HTTP upgrade.
//
// Sending never blocks. Whoever flushes writes at once if the socket takes it, which saves the
// usual case a hand-off between goroutines; otherwise the link's writer sends whatever has
// gathered. There is no batching timer. For the same reason a reader may run errands.
package link
