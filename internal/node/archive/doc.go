// Package archive keeps batches of ended jobs in a store, and finds them again.
//
// An archive is one batch. It never changes, and its owner keeps only a small summary of it in memory, a [ledger.Archive].
// It has a holder of its own with three blobs. Each starts with a line that names the format's version, and goes on in MessagePack:
//
//	labels   what a filter reads, once for all the jobs that agree in it, so that a search passes quickly over an archive with no match
//	rows     each job's status, its key and its place in the next blob, in the order of a listing's cursor
//	jobs     each job whole, as a [ledger.SavedJob]
//
// All that takes a context waits for disks or the network.
package archive

//go:generate go tool msgp -file format.go -o format_gen.go -io=false -tests=false -unexported
