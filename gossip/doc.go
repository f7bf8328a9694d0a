// Package gossip tells each member of a cluster who else is in it, and shares
// small values that change slowly and may be stale.
//
// Membership and failure detection are hashicorp/memberlist's. This package adds:
//
//   - Values. Each has one writer and a rising version. A new version is relayed
//     from member to member in datagrams; joiners and members that missed it get
//     it from memberlist's exchange of full state.
//   - Identity by boot. A restarted process is a new member, and replaces at once
//     the one that had its address.
//   - Healing. A member keeps trying its seeds, and the addresses of members that
//     vanished without leaving, so a cluster mends itself after a partition.
//
// All traffic is encrypted and authenticated with a key derived from the
// cluster's token.
package gossip
