package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// JobPrefix starts the ids of an owner's jobs, so that any scheduler can tell whom to ask.
type JobPrefix string

// PrefixOf is the prefix of an owner.
func PrefixOf(owner proto.NodeID) JobPrefix { return JobPrefix(fmt.Sprintf("%016x-", uint64(owner))) }

// ID names one of the owner's jobs across the cluster.
func (p JobPrefix) ID(number proto.JobID) string {
	return string(p) + strconv.FormatUint(uint64(number), 10)
}

// ParseJobID takes an id apart.
func ParseJobID(id string) (proto.NodeID, proto.JobID, bool) {
	boot, number, _ := strings.Cut(id, "-")
	owner, badOwner := strconv.ParseUint(boot, 16, 64)
	n, badNumber := strconv.ParseUint(number, 10, 64)
	return proto.NodeID(owner), proto.JobID(n), len(boot) == 16 && badOwner == nil && badNumber == nil
}

// OwnerOfHolder is the owner that a holder in a store belongs to. Its name starts as a job's id does.
func OwnerOfHolder(holder string) proto.NodeID {
	prefix, _, _ := strings.Cut(holder, "-")
	owner, _, _ := ParseJobID(prefix + "-1")
	return owner
}

// InheritedAddr is where a client reaches an owner that the scheduler at an address has inherited.
func InheritedAddr(addr string, owner proto.NodeID) string {
	return fmt.Sprintf("%s/%016x", addr, uint64(owner))
}

// SplitAddr is the inverse of InheritedAddr. The owner is zero for a scheduler's own address.
func SplitAddr(whole string) (addr string, inherited proto.NodeID) {
	addr, owner, _ := strings.Cut(whole, "/")
	return addr, OwnerOfHolder(owner)
}
