// Package alloc decides when an allocator starts a worker, and when it takes back one that is still queued.
//
// Its shell tells a [Planner] what the cluster shows and what the launcher lists, and carries out its orders. The planner
// keeps nothing that those two do not tell it again, apart from its pauses, so a new one goes on where the last was killed.
package alloc
