// Package bridge is the client behind Python's Executor. That starts `harrier __bridge` as its child, so that failover, TLS and
// transfers are written once, and cost the Python process nothing. The two always come from one release.
//
// The calls of one executor are the tasks of one open job, so that they can read each other's values. The job is sealed when
// it has no more use, and replaced before it grows large. An actor has a bridge of its own, whose job is a lease and is never replaced.
//
// It is given two sockets. One is a stream of frames each way: see frames.go. The bridge ends when that does, and so its job with the
// Python process. The other brings datagrams, each a question with a socket for its answer: see errands.go.
package bridge
