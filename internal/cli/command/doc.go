// Package command is what Harrier's three programs share: how flags and variables are read, what
// signals mean, and which error gives which exit status.
package command
