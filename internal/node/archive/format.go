package archive

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// These structs are stored, with those of package job inside them: a new field goes last.
//
//msgp:vartuple Row label

const (
	formatVersion = 1
	headerText    = "harrier archive %d\n"

	labelsBlob = "labels"
	rowsBlob   = "rows"
	jobsBlob   = "jobs"
)

// Row is what an archive knows of a job without reading it whole.
type Row struct {
	Number proto.JobID
	Status job.Status
	Key    string        // or its nonce
	Retain time.Duration // its own, or zero
	Spent  float64
	Keyed  bool // its caller chose the key, or may fetch its files later
	Stored bool // the output of some result is
	// Offset and Size are its place among the whole jobs.
	Offset, Size int64
}

// label is what a [job.Filter] reads of a job.
type label struct {
	Name, Command, Tenant string
	State                 job.State
	Failures              bool
}
