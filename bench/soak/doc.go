// Soak loads a cluster of real processes while it kills them at random, and checks that every task
// of every accepted job has one right result and that memory stays flat. scripts/soak.sh runs it.
package main
