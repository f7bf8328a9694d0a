// Package client is a caller's end of the links to schedulers. The Go API, the command line and
// the HTTP API are all thin layers over it, so a job behaves the same through each.
//
// What to do when a scheduler is lost is decided in package session, and carried out here.
//
// Errors are *job.Error, or those of a context.
package client
