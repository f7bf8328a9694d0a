// Package proto is what the nodes of a cluster share: ids, messages, settings, and the times and sizes
// that both ends of a link must agree on. Its types are plain values, which any package may build.
package proto

//go:generate go tool msgp -file messages.go -o messages_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadArrayHeaderBytes -> job.ReadArrayHeader" messages_gen.go
//go:generate gofmt -w -r "msgp.ReadMapHeaderBytes -> job.ReadMapHeader" messages_gen.go
