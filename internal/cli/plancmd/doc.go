// Package plancmd is the command "harrier plan", which tries the planners on a matrix of times.
// It keeps the clock, files and the plotting library out of package plan.
package plancmd
