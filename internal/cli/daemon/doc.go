// Package daemon holds the commands that run a member of a cluster. It is apart from package cli
// so that the scheduler and worker programs link nothing else.
package daemon
