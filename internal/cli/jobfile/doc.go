// Package jobfile reads the job of `harrier submit` and `harrier bench`. YAML is turned into JSON with each value on
// its own line of the file, so both formats have the HTTP API's reader, and one way to find a mistake's line.
// It also makes the job of a sweep.
package jobfile
