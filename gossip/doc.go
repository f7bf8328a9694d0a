// Package gossip tells each member of a cluster whom it needs to know, and shares
// small values that change slowly and may be stale.
//
// A scheduler lists every member. A worker lists the schedulers and up to 16 other
// workers, its peers, so what it spends does not depend on the cluster's size.
//
// The schedulers form one pool of hashicorp/memberlist, which finds their failures.
// Workers use memberlist's exchanges and datagrams, but stay out of the pool, in which
// every member would hear of every other. This package adds:
//
//   - A roll call. A member calls those that it lists and has not heard from, the more
//     rarely the more workers there are, and drops one that leaves several calls
//     unanswered. Each call and answer names the schedulers, so news of one reaches
//     every worker, whichever member it has joined through.
//   - Values. Each has one writer and a rising version. The writer sends a new version
//     to the members that it lists, and again to one whose answer shows that it was lost.
//   - Identity by boot. A restarted process is a new member, and replaces at once
//     the one that had its address.
//   - Healing. A member keeps trying its seeds, and the addresses of members that
//     vanished without leaving, so a cluster mends itself after a partition.
//
// All traffic is encrypted and authenticated with a key derived from the
// cluster's token.
package gossip
