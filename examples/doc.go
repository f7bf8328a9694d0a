// Package examples holds the Go snippets of the README and the guides as runnable examples. Its folders are
// whole programs. All of them use Harrier's public API alone.
package examples
