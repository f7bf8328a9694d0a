// Package shepherd is a small process that starts commands for a worker, one at a time, and
// answers for all that they start. On Linux it is a child subreaper: whatever a descendant does to
// its group, its session or its parent, it stays below the shepherd, and a shepherd with no child
// knows that nothing is left. macOS has no such thing, so there it knows only the command's group.
//
// The shepherd is the worker's own program, started again with Variable set; this package's init
// then never returns. Go initialises packages in the order of their paths, each as soon as its
// imports allow. This one imports only what package os needs too, so it comes before os, and so
// before any init function of an embedding program that could touch the world. Keep it so.
//
// The worker holds the other end of a socket on descriptor 0. When that closes, for whatever
// reason, the shepherd kills all that is below it and exits. Reports go back through a pipe on
// descriptor 1, since a socket would wake each side whenever the other had read from it.
package shepherd
