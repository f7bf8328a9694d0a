package gossip

import (
	"errors"
	"fmt"
	"strconv"
)

// Role is what a member does in the cluster.
type Role uint8

// The roles.
const (
	Scheduler Role = iota + 1
	Worker
)

// String returns "scheduler" or "worker".
func (r Role) String() string {
	switch r {
	case Scheduler:
		return "scheduler"
	case Worker:
		return "worker"
	}
	return fmt.Sprintf("role(%d)", uint8(r))
}

// Member describes one run of one daemon. It does not change while that runs.
type Member struct {
	ID      uint64 // random, not zero, and new at each start
	Name    string // for people; need not be unique
	Role    Role
	Addr    string // advertised HTTP address
	Slots   int    // a worker's room for tasks
	Central bool   // whether a scheduler may place long tasks
	Lends   bool   // whether a worker runs short tasks on top of long ones
}

// maxDescription is what a member's name and address may take of the 512 bytes that memberlist carries for it.
const maxDescription = 448

func (m *Member) check() error {
	if m.ID == 0 {
		return errors.New("gossip: the member's ID is 0; choose a random one at each start")
	}
	if m.Role != Scheduler && m.Role != Worker {
		return fmt.Errorf("gossip: %v is not a role; use Scheduler or Worker", m.Role)
	}
	if over := len(m.Name) + len(m.Addr) - maxDescription; over > 0 {
		return fmt.Errorf("gossip: the member's name and address are %d bytes too long; use a shorter name", over)
	}
	return nil
}

// nodeName is the name by which memberlist knows a member. memberlist refuses a
// known name at a new address, and a boot id is never used twice.
func nodeName(id uint64) string { return strconv.FormatUint(id, 36) }
