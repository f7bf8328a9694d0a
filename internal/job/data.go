package job

import (
	"crypto/sha256"
	"encoding/hex"
)

//msgp:vartuple Blob Value ValueID Made Product

// Ref is the SHA-256 of a finished blob.
type Ref [32]byte

func (r Ref) String() string { return hex.EncodeToString(r[:]) }

// MarshalText is its hex digits.
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads those.
func (r *Ref) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(r)) {
		return Errorf(Invalid, "%.100q is not a SHA-256 in hex", text)
	}
	_, err := hex.Decode(r[:], text)
	return err
}

// Blob names some bytes that are in a store.
type Blob struct {
	Ref  Ref
	Size int64
}

// BlobOf is that of some bytes in memory.
func BlobOf(data []byte) Blob { return Blob{Ref: sha256.Sum256(data), Size: int64(len(data))} }

// Value is a named output of a task. It stays on the worker that made it.
type Value struct {
	Name string
	Blob Blob
}

// ValueID names a value within its job. The task is given by its id if that is not empty, or else by its index.
type ValueID struct {
	Index int
	ID    string
	Name  string
}

// Made is what a task that has succeeded leaves in stores.
type Made struct {
	Files     *Blob // a manifest of those that it returned. It and they are with the job's owner.
	Values    []Value
	FileBytes int64 // the sum of the files' sizes
	// Updates is the ids of the tasks from which it got some of the paths that it returns. Its files replace theirs.
	Updates []string
	// Proof lets the client of a tenant's token bring it along when the job moves.
	Proof string
}

// Replaces reports whether its files must be written after those of earlier tasks. It may be nil.
func (m *Made) Replaces() bool { return m != nil && len(m.Updates) > 0 }

// Product is what a task has made, for the tasks that come later.
type Product struct {
	Index  int
	Worker uint64
	Made   Made
	Task   Task // only its id, unless it has values and so may have to run again
}

// ProductOf is nil unless a later task could use what a result has. Only an id leads to its files.
func ProductOf(r *Result, t *Task) *Product {
	if r.Made == nil || r.State != Succeeded || len(r.Made.Values) == 0 && r.ID == "" {
		return nil
	}
	p := &Product{Index: r.Index, Worker: r.Boot, Made: *r.Made, Task: Task{ID: r.ID}}
	if len(r.Made.Values) > 0 {
		p.Task = *t
	}
	return p
}

// Needs is the values that a task is known to read.
func (t *Task) Needs() []ValueID {
	if t.Overrides == nil {
		return nil
	}
	return t.Overrides.Needs
}
