package wire

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

//msgp:vartuple Amendment Reconcile Reconciled GetConfig SetConfig Config ConfigChange

// This file has the messages about the charter, which is the record that all schedulers keep.

// Amendment is a value that a scheduler has written under a key of the charter. Of two, the later holds.
type Amendment struct {
	Key    string
	Value  string
	At     int64 // Unix nanoseconds, and later than the amendment that the writer saw under the key
	Writer proto.NodeID
}

// Reconcile brings amendments from another scheduler, and gets Reconciled.
type Reconcile struct {
	Ref
	Amendments []Amendment
	Whole      bool // they are all that it has, and it wants those that it lacks
}

// Reconciled says that the scheduler has those amendments, or later ones.
type Reconciled struct {
	Ref
	Lacking []Amendment
	Saved   bool // it has them in a data folder
}

// GetConfig gets Config.
type GetConfig struct {
	Ref
}

// SetConfig changes all of some settings or none, and gets Config. The values are as users write them.
type SetConfig struct {
	Ref
	Reserve, Cutoff string            // empty for no change
	Weights, Caps   map[string]string // by tenant
}

// Config is the settings in force.
type Config struct {
	Ref
	Policy        string
	Reserve       *float64           // nil for auto
	Cutoff        time.Duration      // zero for auto
	Weights, Caps map[string]float64 // of the tenants that have any
	Changes       []ConfigChange     // in order of name

	// Only after a SetConfig.
	Missed []string // the addresses of the schedulers that have yet to hear of it
	Saved  bool     // some data folder has it
}

// ConfigChange is a setting that was set while the cluster ran.
type ConfigChange struct {
	Name   string // of its flag
	Tenant string
	Value  string
	At     int64 // Unix nanoseconds
}
