// Package results keeps the results of one owner's jobs in memory, and sends them to their readers.
//
// A Record is one job. The Store holds the records, and forgets those of jobs that ended long ago.
// The Feed sends what is new to each Reader, and pauses a job whose readers lag. Everything here
// needs the lock of the owner's node.
package results
