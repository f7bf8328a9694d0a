// Package client is a caller's end of the links to schedulers. The Go API, the command line and
// the HTTP API are all thin layers over it, so a job behaves the same through each.
//
// Errors are *job.Error, or those of a context.
package client
