// Package cli is the harrier command: its subcommands, and how each reaches a cluster.
package cli
