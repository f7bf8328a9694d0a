// Command peers measures Harrier on this machine, beside a NATS queue group, JetStream, asynq, a bare
// HTTP server, xargs and GNU parallel. It is a module of its own, so that Harrier does not depend on
// its peers. From this folder:
//
//	go run .
//	go run . -workloads round-trip,no-ops -only '^(Harrier|NATS)$' -rounds 5
//	go run . -write ../../docs/performance.md,../../docs/scale.md
//
// It builds the programs, and gives each measurement fresh processes on loopback: a scheduler or
// a broker, and four workers that each run four tasks at once. Every system uses a token.
//
// Each workload makes one Markdown table, which those two pages show and explain. Its rows take
// turns. A figure is the median of the rounds, and a ratio is the median of the ratios within
// each round, with their range. Absolute figures move from run to run, so compare only within one.
//
// A task that does not succeed fails its workload, except where a peer is known to lose tasks.
// With -write, a table replaces the one between the lines <!-- peers: NAME --> and <!-- end -->.
package main
