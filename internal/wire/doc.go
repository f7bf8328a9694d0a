// Package wire is what travels on a link: the messages of the shells, and the frames that carry
// those and the cores' messages.
//
// A frame is a length of four bytes, big-endian, that counts the rest; one byte for the kind; and
// the message as a MessagePack tuple. Unknown kinds and trailing fields are passed over, so both
// may be added within a Version.
//
// What a client sends is in requests.go, what it gets in replies.go, and what daemons say to each
// other in messages.go.
package wire

//go:generate go tool msgp -file . -o messages_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadArrayHeaderBytes -> job.ReadArrayHeader" messages_gen.go
//go:generate gofmt -w -r "msgp.ReadMapHeaderBytes -> job.ReadMapHeader" messages_gen.go
