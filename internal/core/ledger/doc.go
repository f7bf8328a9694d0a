// Package ledger is the durable jobs as they are stored: the entries that an owner writes, and the jobs that those add up to.
package ledger

//go:generate go tool msgp -file entries.go -o entries_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadArrayHeaderBytes -> job.ReadArrayHeader" entries_gen.go
//go:generate gofmt -w -r "msgp.ReadMapHeaderBytes -> job.ReadMapHeader" entries_gen.go
