// Package journal is the replicated log under durable jobs: hashicorp/raft with
// a bolt database and file snapshots. Its batches are opaque bytes.
//
// Raft leaves four things to its user, and this package does them: checking the
// folder before trusting it (folder.go, check.go, pages.go), forming one journal from
// gossip (form.go), finding peers that have moved (transport.go), and replacing
// those that are gone (roster.go).
//
// A folder holds:
//
//	FORMAT      the format's version
//	log.db      the peer's identity, its votes and the log, each with a checksum
//	snapshots/  the latest snapshot
package journal
