// Package simcmd is the command "harrier sim". It keeps the plotting library out of package bench.
package simcmd
