// Package job holds the plain values that every layer shares: what a job asks for, what its
// tasks return, the limits on both, and the errors that a caller can act on.
//
// Structs travel as tuples that tolerate missing and unknown fields, so a new field goes last.
package job

//go:generate go tool msgp -file . -o job_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadArrayHeaderBytes -> ReadArrayHeader" job_gen.go
//go:generate gofmt -w -r "msgp.ReadMapHeaderBytes -> ReadMapHeader" job_gen.go
