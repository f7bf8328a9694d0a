// Package executor serves a worker's functions from warm processes, written in any language.
//
// A process takes one request at a time, as a line of JSON on descriptor 3, and answers with a
// line on descriptor 4. It serves one tenant and one session, with one share of the machine, and
// is started when a task finds none such idle. One that does anything but answer is ended with its
// descendants, before its task gives the slot back. In a slot of a lease, a session has one process for good.
package executor
