// Package worker is the shell around a worker's core. It gives the core its links to schedulers and
// what gossip says, and runs the attempts that the core starts, as functions or as processes.
// Around each run, its supplies fetch the task's files and values, and take what it returns and makes.
package worker
