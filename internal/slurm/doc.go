// Package slurm runs Slurm's commands, and reads what a job has been given.
package slurm
