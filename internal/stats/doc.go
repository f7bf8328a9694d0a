// Package stats counts what a scheduler does, at the cost of a few additions for each task, and keeps
// the last minutes of that second by second. The metrics and the web page's charts are read from it.
package stats

//go:generate go tool msgp -file report.go -o report_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadArrayHeaderBytes -> readArrayHeader" report_gen.go
