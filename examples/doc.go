// Package examples holds the snippets of docs/embedding.md as runnable examples. Its folders are
// whole programs. All of them use Harrier's public API alone.
package examples
