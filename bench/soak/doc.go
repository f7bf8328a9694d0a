// Soak loads a cluster of real processes while it kills them or stops them politely at random, and
// while a task kills the workers that it runs on. It checks that every other task of every accepted
// job has one right result, and that memory stays flat. scripts/soak.sh runs it.
package main
