package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// The limits on one manifest.
const (
	MaxEntries  = 1_000_000
	MaxManifest = 128 << 20 // bytes
)

const (
	magic  = "harrier files "
	header = magic + "1\n"
)

// Kind is what an entry is.
type Kind uint8

// The kinds.
const (
	File Kind = iota
	Folder
	Link
)

func (k Kind) String() string { return [...]string{"file", "folder", "link"}[k] }

// Entry is a file, a folder or a link. The folders above it need no entries.
type Entry struct {
	Path   string // relative and clean, with slashes; any bytes but NUL
	Kind   Kind
	Run    bool     // the file may be run
	Blob   job.Blob // of every file
	Inline bool     // the file's bytes are in Data, and in no store
	Data   []byte
	Target string // of a link; it stays within the manifest's folder
}

// Manifest is entries in the order of their paths. None is beneath a file or a link.
type Manifest []Entry

// Blobs is those that the manifest needs from a store, each once.
func (m Manifest) Blobs() []job.Blob {
	var blobs []job.Blob
	seen := map[job.Blob]bool{}
	for i := range m {
		if e := &m[i]; e.Kind == File && !e.Inline && !seen[e.Blob] {
			seen[e.Blob] = true
			blobs = append(blobs, e.Blob)
		}
	}
	return blobs
}

// Find is the entry at a path, or nil.
func (m Manifest) Find(path string) *Entry {
	if i, found := m.search(path); found {
		return &m[i]
	}
	return nil
}

func (m Manifest) search(path string) (int, bool) {
	return slices.BinarySearchFunc(m, path, func(e Entry, path string) int { return strings.Compare(e.Path, path) })
}

// beneath is the first entry within the folder at a path, or nil.
func (m Manifest) beneath(path string) *Entry {
	if i, _ := m.search(path + "/"); i < len(m) && strings.HasPrefix(m[i].Path, path+"/") {
		return &m[i]
	}
	return nil
}

func sorted(byPath map[string]Entry) Manifest {
	m := make(Manifest, 0, len(byPath))
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		m = append(m, byPath[path])
	}
	return m
}

// Encode is the manifest's stored form.
func (m Manifest) Encode() []byte {
	out := []byte(header)
	for i := range m {
		e := &m[i]
		out = appendSized(append(out, e.letter()), e.Path)
		switch {
		case e.Kind == Folder:
		case e.Kind == Link:
			out = appendSized(out, e.Target)
		case e.Inline:
			out = appendSized(out, e.Data)
		default:
			out = append(binary.AppendUvarint(out, uint64(e.Blob.Size)), e.Blob.Ref[:]...)
		}
	}
	return out
}

func (e *Entry) letter() byte {
	switch {
	case e.Kind == Folder:
		return 'd'
	case e.Kind == Link:
		return 'l'
	case e.Inline && e.Run:
		return 'X'
	case e.Inline:
		return 'F'
	case e.Run:
		return 'x'
	}
	return 'f'
}

func appendSized[T string | []byte](out []byte, text T) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// Decode reads a manifest, and checks that it cannot lead out of a folder. Inline files share data's memory.
func Decode(data []byte) (Manifest, error) {
	rest, ok := bytes.CutPrefix(data, []byte(header))
	if !ok && bytes.HasPrefix(data, []byte(magic)) {
		return nil, job.Errorf(job.Invalid, "the list of files is in a later format than this program reads; upgrade it")
	} else if !ok {
		return nil, job.Errorf(job.Invalid, "the blob is not a list of files")
	}
	var m Manifest
	for d := (decoder{rest: rest}); len(d.rest) > 0; {
		if len(m) == MaxEntries {
			return nil, errTooMany()
		}
		m = append(m, d.entry())
		if d.failed {
			return nil, job.Errorf(job.Invalid, "the list of files is damaged at entry %d", len(m))
		}
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n int64) []byte {
	if n > int64(len(d.rest)) {
		d.failed = true
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number() int64 {
	n, width := binary.Uvarint(d.rest)
	if padded := width > 1 && d.rest[width-1] == 0; width <= 0 || padded || n > 1<<62 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[width:]
	return int64(n)
}

func (d *decoder) entry() Entry {
	letter := d.take(1)[0]
	e := Entry{Path: string(d.take(d.number())), Run: letter == 'x' || letter == 'X'}
	switch letter {
	case 'd':
		e.Kind = Folder
	case 'l':
		e.Kind, e.Target = Link, string(d.take(d.number()))
	case 'f', 'x':
		e.Blob.Size = d.number()
		copy(e.Blob.Ref[:], d.take(int64(len(e.Blob.Ref))))
	case 'F', 'X':
		e.Inline, e.Data = true, d.take(d.number())
		e.Blob = job.BlobOf(e.Data)
	default:
		d.failed = true
	}
	return e
}

func (m Manifest) check() error {
	if len(m) > MaxEntries {
		return errTooMany()
	}
	for i := range m {
		e := &m[i]
		if err := checkPath(e.Path); err != nil {
			return err
		}
		if i > 0 && m[i-1].Path >= e.Path {
			return job.Errorf(job.Invalid, "the list of files is out of order at %s", Show(e.Path))
		}
		if e.Kind == Link && !staysWithin(e.Path, e.Target) {
			return errLeaves(e.Path, e.Target)
		}
		if other := m.beneath(e.Path); other != nil && e.Kind != Folder {
			return job.Errorf(job.Invalid, "%s is a %s, so there cannot also be %s", Show(e.Path), e.Kind, Show(other.Path))
		}
	}
	return nil
}

func errTooMany() error {
	return job.Errorf(job.TooLarge, "there are over %d files and folders; pack them into an archive", MaxEntries)
}

func errTooLong() error {
	return job.Errorf(job.TooLarge, "the list of files is over the limit of %d MiB; pack them into an archive", MaxManifest>>20)
}

// OfBlobs is a manifest of files that are in a store already. Its caller may set their run bits.
func OfBlobs(byPath map[string]job.Blob) (Manifest, error) {
	entries := make(map[string]Entry, len(byPath))
	for typed, blob := range byPath {
		path, err := tidy(typed)
		if err != nil {
			return nil, err
		}
		if _, taken := entries[path]; taken {
			return nil, job.Errorf(job.Invalid, "%s is named twice", Show(path))
		}
		entries[path] = Entry{Path: path, Blob: blob}
	}
	m := sorted(entries)
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// Merge is all the entries of some manifests. Where two have the same path, the later one's counts.
func Merge(manifests ...Manifest) (Manifest, error) {
	if len(manifests) == 1 {
		return manifests[0], nil
	}
	entries := map[string]Entry{}
	for _, m := range manifests {
		for _, e := range m {
			entries[e.Path] = e
		}
	}
	m := sorted(entries).withoutFollowedLinks()
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// withoutFollowedLinks drops each link through which another path was named. That path needs a real folder there.
func (m Manifest) withoutFollowedLinks() Manifest {
	kept := m[:0]
	for i, e := range m {
		if e.Kind != Link || m[i:].beneath(e.Path) == nil {
			kept = append(kept, e)
		}
	}
	return kept
}

// Source is the part of store.Blobs that gives bytes.
type Source interface {
	Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error)
}

// Read gets a manifest from a store.
func Read(ctx context.Context, from Source, jobID string, manifest job.Blob) (Manifest, error) {
	return Load(manifest, func(blob job.Blob) (io.ReadCloser, error) { return from.Get(ctx, jobID, blob, 0) })
}

// Load gets a manifest from wherever open finds it.
func Load(manifest job.Blob, open func(job.Blob) (io.ReadCloser, error)) (Manifest, error) {
	if manifest.Size < 0 || manifest.Size > MaxManifest {
		return nil, errTooLong()
	}
	r, err := open(manifest)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, manifest.Size+1))
	if err != nil {
		return nil, err
	}
	if job.BlobOf(data) != manifest {
		return nil, fmt.Errorf("the list of files %s: %w", manifest.Ref, errDamaged)
	}
	return Decode(data)
}
