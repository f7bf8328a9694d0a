// Package results keeps one owner's jobs and their results, and sends those to their readers.
//
// A Record is one job. The Store holds the records, and forgets jobs whose retention has run out.
// The Feed sends what is new to each Reader, and pauses a job whose readers lag. The Archiver moves ended
// jobs from memory to the disk, the Recaller reads them back, and the Evictor makes room there.
// Everything here needs the lock of the owner's node; those three wait for the disk in goroutines of their own.
package results
