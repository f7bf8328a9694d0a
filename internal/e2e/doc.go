// Package e2e tests the real programs as a user runs them: separate processes, on loopback, with a
// home folder of their own. It has no code but its tests.
package e2e
