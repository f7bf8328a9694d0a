// Command peers measures Harrier beside a NATS queue group and beside xargs, on this machine.
// It is a module of its own, so that Harrier does not depend on its peers. From this folder:
//
//	go run .
//	go run . -workloads round-trip,no-ops -rounds 7 -length 3s
//
// It builds the programs, and gives each measurement fresh processes on loopback: a scheduler or
// a broker, and four workers that each run four tasks at once. Both sides use a token and
// otherwise their defaults. The workloads are:
//
//	round-trip   one no-op at a time
//	no-ops       8 jobs of 100 no-ops outstanding
//	commands     2,000 runs of true, 16 at a time, the start of harrier or xargs included
//	behind-long  a job of 10 tasks of 50 ms, a second after one of 32 tasks of 5 s; Harrier alone
//	chain        1,000 no-ops that each come after the last, against 1,000 round trips; Harrier alone
//	shares       the worst error in a tenant's share over any two seconds, as a part of that share;
//	             Harrier alone. shares/long or shares/10ms/3:1 picks some of its cases.
//
// The sides take turns, and the table has the medians over the rounds. Absolute figures move
// from run to run, so compare only within one. A task that does not succeed ends the run.
package main
