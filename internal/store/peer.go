package store

import (
	"context"
	"fmt"
	"time"
)

// Peer is a store that may be in another process. Its methods are like those of [Store].
type Peer interface {
	Append(ctx context.Context, name Name, offset int64, data []byte) (Info, error)
	Finish(ctx context.Context, name Name, want Info) (Info, error)
	Read(ctx context.Context, name Name, offset int64, wait time.Duration) ([]byte, Info, error)
	Growing(ctx context.Context, holder string) ([]Entry, error)
	List(ctx context.Context, holder, prefix string) ([]Entry, error)
	Holders(ctx context.Context) ([]string, error)
}

// Local is a store in this process as a Peer.
type Local struct {
	Store *Store
	Sync  bool // what it finishes outlasts a crash of the machine
}

// Append implements Peer.
func (l Local) Append(_ context.Context, name Name, offset int64, data []byte) (Info, error) {
	return l.Store.Append(name, offset, data)
}

// Finish implements Peer.
func (l Local) Finish(_ context.Context, name Name, want Info) (Info, error) {
	return l.Store.Finish(name, want, l.Sync)
}

// Read implements Peer.
func (l Local) Read(ctx context.Context, name Name, offset int64, wait time.Duration) ([]byte, Info, error) {
	return l.Store.Read(ctx, name, offset, wait)
}

// Growing implements Peer.
func (l Local) Growing(_ context.Context, holder string) ([]Entry, error) {
	return l.Store.Growing(holder), nil
}

// List implements Peer.
func (l Local) List(_ context.Context, holder, prefix string) ([]Entry, error) {
	return l.Store.List(holder, prefix)
}

// Holders implements Peer.
func (l Local) Holders(context.Context) ([]string, error) { return l.Store.Holders() }

// followWait is how long one read waits for a growing blob.
const followWait = 5 * time.Second

// Copy sends a blob from one store to another, following it while it grows, and returns once both have it finished.
// After an error it may be called again, and goes on from where the copy ends.
func Copy(ctx context.Context, to, from Peer, name Name) (Info, error) {
	copied, err := to.Append(ctx, name, 0, nil)
	for err == nil {
		var data []byte
		var original Info
		data, original, err = from.Read(ctx, name, copied.Size, followWait)
		switch {
		case err != nil:
		case len(data) == 0 && original.Finished():
			return to.Finish(ctx, name, original)
		case len(data) > 0 && copied.Finished():
			return Info{}, fmt.Errorf("the copy of %s was finished at %d bytes, before its end", name, copied.Size)
		case len(data) > 0:
			copied, err = to.Append(ctx, name, copied.Size, data)
		}
	}
	return Info{}, err
}

// Put stores and finishes a blob that is in memory.
func Put(ctx context.Context, to Peer, name Name, data []byte) (Info, error) {
	for offset := 0; offset == 0 || offset < len(data); offset += BlockSize {
		if _, err := to.Append(ctx, name, int64(offset), data[offset:min(len(data), offset+BlockSize)]); err != nil {
			return Info{}, err
		}
	}
	return to.Finish(ctx, name, InfoOf(data))
}

// Get reads so many bytes of a blob from an offset, or as many as it has.
func Get(ctx context.Context, from Peer, name Name, offset, most int64) (all []byte, err error) {
	for int64(len(all)) < most {
		data, info, err := from.Read(ctx, name, offset+int64(len(all)), 0)
		if err != nil {
			return nil, err
		}
		all = append(all, data[:min(int64(len(data)), most-int64(len(all)))]...)
		// Where a copy that is still growing ends, a keeper turns to one that is finished.
		if len(data) == 0 || info.Finished() && offset+int64(len(all)) >= info.Size {
			break
		}
	}
	return all, nil
}
