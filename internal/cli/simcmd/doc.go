// Package simcmd is the commands "harrier sim" and "harrier bench", which share their workloads and
// their output. It keeps the plotting library out of package bench.
package simcmd
