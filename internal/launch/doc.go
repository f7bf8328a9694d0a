// Package launch is the shell of `harrier alloc`. It shows core/alloc the cluster, and carries its orders out through Slurm or ssh.
package launch
