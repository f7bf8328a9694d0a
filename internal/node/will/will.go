package will

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/tinylib/msgp/msgp"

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
	return put(ctx, to, nameOf(w.Owner), header, w)
}

// ErrUnfinished is for a will whose scheduler was killed while it wrote that.
var ErrUnfinished = errors.New("it was never finished")

// Get reads an owner's will from a store.
func Get(ctx context.Context, from store.Peer, owner proto.NodeID) (*Will, error) {
	w := new(Will)
	err := get(ctx, from, nameOf(owner), header, w)
	if err == nil && len(w.Notes) != len(w.Jobs) {
		err = fmt.Errorf("there are %d jobs, and notes on %d", len(w.Jobs), len(w.Notes))
	}
	if err != nil {
		return nil, fmt.Errorf("the jobs in %s cannot be read: %w", Holder(owner), err)
	}
	return w, nil
}

func put(ctx context.Context, to store.Peer, name store.Name, header string, value msgp.Marshaler) error {
	data, _ := value.MarshalMsg([]byte(header)) // plain fields cannot fail
	_, err := store.Put(ctx, to, name, data)
	return err
}

func get(ctx context.Context, from store.Peer, name store.Name, header string, value msgp.Unmarshaler) error {
	_, info, err := from.Read(ctx, name, store.PastAnyEnd, 0)
	if errors.Is(err, job.NotFound) || err == nil && !info.Finished() {
		return ErrUnfinished
	}
	var data []byte
	if err == nil {
		data, err = store.Get(ctx, from, name, 0, info.Size)
	}
	if err != nil {
		return err
	}
	body, known := bytes.CutPrefix(data, []byte(header))
	if !known {
		line, _, _ := bytes.Cut(data, []byte("\n"))
		return fmt.Errorf("their format is %.40q, which this release does not know", line)
	}
	_, err = value.UnmarshalMsg(body)
	return err
}
