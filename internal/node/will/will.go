package will

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

const header = "harrier will 1\n"

// Holder is where an owner's will is in a store.
func Holder(owner proto.NodeID) string { return string(wire.PrefixOf(owner)) + "will" }

// IsHolder reports whether a holder is that of some owner's will.
func IsHolder(holder string) bool { return holder == Holder(wire.OwnerOfHolder(holder)) }

func nameOf(owner proto.NodeID) store.Name { return store.Name{Holder: Holder(owner), Blob: "jobs"} }

// Put writes a will to a store.
func Put(ctx context.Context, to store.Peer, w *Will) error {
	data, _ := w.MarshalMsg([]byte(header)) // plain fields cannot fail
	_, err := store.Put(ctx, to, nameOf(w.Owner), data)
	return err
}

// ErrUnfinished is for a will whose scheduler was killed while it wrote that.
var ErrUnfinished = errors.New("it was never finished")

// Get reads an owner's will from a store.
func Get(ctx context.Context, from store.Peer, owner proto.NodeID) (*Will, error) {
	_, info, err := from.Read(ctx, nameOf(owner), store.PastAnyEnd, 0)
	if errors.Is(err, job.NotFound) || err == nil && !info.Finished() {
		err = ErrUnfinished
	}
	var data []byte
	if err == nil {
		data, err = store.Get(ctx, from, nameOf(owner), 0, info.Size)
	}
	var w *Will
	if err == nil {
		w, err = decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the jobs in %s cannot be read: %w", Holder(owner), err)
	}
	return w, nil
}

func decode(data []byte) (*Will, error) {
	body, known := bytes.CutPrefix(data, []byte(header))
	if !known {
		line, _, _ := bytes.Cut(data, []byte("\n"))
		return nil, fmt.Errorf("their format is %.40q, which this release does not know", line)
	}
	w := new(Will)
	if _, err := w.UnmarshalMsg(body); err != nil {
		return nil, err
	}
	if len(w.Notes) != len(w.Jobs) {
		return nil, fmt.Errorf("there are %d jobs, and notes on %d", len(w.Jobs), len(w.Notes))
	}
	return w, nil
}
