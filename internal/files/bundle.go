package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	askAtOnce = 4096 // blobs, in one call of Lacks
	putAtOnce = 8
)

// Bundle is files on this disk that have been hashed. It holds none of their bytes, so they must stay until it is uploaded.
type Bundle struct {
	root     string
	entries  Manifest // without Data
	stamps   []stamp  // of each entry
	manifest job.Blob
	size     int64 // of all the files
}

func newBundle(root string, m Manifest, stamps []stamp) (*Bundle, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	encoded := m.Encode()
	if len(encoded) > MaxManifest {
		return nil, errTooLong()
	}
	b := &Bundle{root: root, entries: m, stamps: stamps, manifest: job.BlobOf(encoded)}
	for i := range m {
		m[i].Data = nil
		b.size += m[i].Blob.Size
	}
	return b, nil
}

// Manifest names the bundle's manifest.
func (b *Bundle) Manifest() job.Blob { return b.manifest }

// Size is that of all its files.
func (b *Bundle) Size() int64 { return b.size }

// Blobs is all that Upload puts in a store: those of the files, and then the manifest.
func (b *Bundle) Blobs() []job.Blob { return append(b.entries.Blobs(), b.manifest) }

// Overlaps reports whether it has the path of one of a manifest's files or links.
func (b *Bundle) Overlaps(m Manifest) bool {
	return slices.ContainsFunc(m, func(e Entry) bool { return e.Kind != Folder && b.entries.Find(e.Path) != nil })
}

// Sink is the part of store.Blobs that takes bytes.
type Sink interface {
	Lacks(ctx context.Context, jobID string, blobs []job.Blob) ([]job.Blob, error)
	Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error
}

// Upload gives a store those of the files that it lacks, and the manifest.
func (b *Bundle) Upload(ctx context.Context, to Sink, jobID string) error {
	return upload(ctx, to, jobID, []*Bundle{b})
}

// origin is where a blob's bytes are: in an entry of a bundle or, for theManifest, in all of them.
type origin struct {
	bundle *Bundle
	entry  int
}

const theManifest = -1

func upload(ctx context.Context, to Sink, jobID string, bundles []*Bundle) error {
	var blobs []job.Blob
	origins := map[job.Blob]origin{}
	note := func(blob job.Blob, o origin) {
		if _, known := origins[blob]; !known {
			origins[blob] = o
			blobs = append(blobs, blob)
		}
	}
	for _, b := range bundles {
		for i := range b.entries {
			if e := &b.entries[i]; e.Kind == File && !e.Inline {
				note(e.Blob, origin{b, i})
			}
		}
		note(b.manifest, origin{b, theManifest})
	}
	for batch := range slices.Chunk(blobs, askAtOnce) {
		lacking, err := to.Lacks(ctx, jobID, batch)
		if err != nil {
			return err
		}
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(putAtOnce)
		var alone sync.RWMutex
		for _, blob := range lacking {
			if o, asked := origins[blob]; asked {
				group.Go(func() error {
					alone.RLock()
					err := o.put(groupCtx, to, jobID)
					alone.RUnlock()
					if errors.Is(err, job.Overloaded) { // the others may be what fills the store
						alone.Lock()
						defer alone.Unlock()
						err = o.put(groupCtx, to, jobID)
					}
					return err
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (o origin) put(ctx context.Context, to Sink, jobID string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	b := o.bundle
	if o.entry == theManifest {
		encoded, err := b.encode(ctx)
		if err != nil {
			return err
		}
		return to.Put(ctx, jobID, b.manifest, bytes.NewReader(encoded))
	}
	e := &b.entries[o.entry]
	file, _, err := openFile(b.root, e.Path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	// The store checks the hash, so a file that was only touched still goes.
	if err = to.Put(ctx, jobID, e.Blob, io.LimitReader(file, e.Blob.Size)); err == nil || ctx.Err() != nil {
		return err
	}
	if info, statErr := os.Stat(filepath.Join(b.root, e.Path)); statErr != nil || stampOf(info) != b.stamps[o.entry] {
		return errChanged(e.Path)
	}
	return about(e.Path, err)
}

// unreadable marks an error of this disk, which no other store and no later attempt would mend.
func unreadable(err error) error { return job.Errorf(job.Invalid, "%v", err) }

// encode reads the inline files again.
func (b *Bundle) encode(ctx context.Context) ([]byte, error) {
	m := slices.Clone(b.entries)
	for i := range m {
		e := &m[i]
		if !e.Inline {
			continue
		}
		hashed := e.Blob
		if _, err := new(hashes).fillOne(ctx, b.root, e); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, unreadable(err)
		}
		if e.Blob != hashed {
			return nil, errChanged(e.Path)
		}
	}
	return m.Encode(), nil
}
