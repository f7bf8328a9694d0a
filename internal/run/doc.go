// Package run is "harrier run", apart from reaching a cluster: it feeds the tasks of a sweep
// to a job, prints their output whole, and keeps the joblog.
//
// Three goroutines form a pipeline. One reads inputs, as far ahead as a window allows; one adds
// whatever has gathered to the job; one collects results and prints them, which reopens the
// window. Output that cannot be printed yet waits in a spool.
package run
