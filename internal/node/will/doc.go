// Package will is the format in which an ordinary owner leaves its jobs, when its scheduler is stopped politely.
// A will is one blob in the store: a line with the format's version, and a [Will] in MessagePack.
// Its scheduler leaves its notices of the others' jobs in the same way.
package will

//go:generate go tool msgp -file format.go -o format_gen.go -io=false -tests=false
