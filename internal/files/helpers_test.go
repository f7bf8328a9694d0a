package files

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// tree is a folder's contents by path: "/" for an empty folder, "-> TARGET" for a link, and otherwise a file's bytes.
// A file that starts with "#!" may be run.
type tree map[string]string

var large = strings.Repeat("large ", smallFile)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func (tr tree) in(t testing.TB, dir string) string {
	t.Helper()
	for name, content := range tr {
		name = filepath.Join(dir, name)
		ok(t, os.MkdirAll(filepath.Dir(name), 0o777))
		switch target, isLink := strings.CutPrefix(content, "-> "); {
		case isLink:
			ok(t, os.Symlink(target, name))
		case content == "/":
			ok(t, os.Mkdir(name, 0o777))
		case strings.HasPrefix(content, "#!"):
			ok(t, os.WriteFile(name, []byte(content), 0o777))
		default:
			ok(t, os.WriteFile(name, []byte(content), 0o666))
		}
	}
	return dir
}

func (tr tree) make(t testing.TB) string { return tr.in(t, t.TempDir()) }

func (tr tree) expectIn(t *testing.T, dir string) {
	t.Helper()
	got := tree{}
	ok(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		switch relative := must(filepath.Rel(dir, name)); {
		case err != nil || name == dir:
		case d.Type() == fs.ModeSymlink:
			got[relative] = "-> " + must(os.Readlink(name))
		case !d.IsDir():
			got[relative] = string(must(os.ReadFile(name)))
			if runs := must(d.Info()).Mode()&0o100 != 0; runs != strings.HasPrefix(got[relative], "#!") {
				t.Errorf("%s has the wrong run bit", relative)
			}
		case len(must(os.ReadDir(name))) == 0:
			got[relative] = "/"
		}
		return err
	}))
	if !maps.Equal(got, tr) {
		t.Errorf("got  %.40q\nwant %.40q", got, tr)
	}
}

// memory is a store.
type memory struct {
	mu    sync.Mutex
	blobs map[job.Blob][]byte
	puts  int
}

func newMemory() *memory { return &memory{blobs: map[job.Blob][]byte{}} }

func (s *memory) Lacks(_ context.Context, _ string, blobs []job.Blob) (lacking []job.Blob, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, blob := range blobs {
		if s.blobs[blob] == nil {
			lacking = append(lacking, blob)
		}
	}
	return lacking, nil
}

func (s *memory) Put(_ context.Context, _ string, blob job.Blob, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil || job.BlobOf(data) != blob {
		return job.Errorf(job.Invalid, "wrong bytes")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blobs[blob] = data
	s.puts++
	return nil
}

func (s *memory) Get(_ context.Context, _ string, blob job.Blob, _ int64) (io.ReadCloser, error) {
	return s.open(blob)
}

func (s *memory) open(blob job.Blob) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blobs[blob] == nil {
		return nil, job.NotFound
	}
	return io.NopCloser(bytes.NewReader(s.blobs[blob])), nil
}

// take uploads a bundle, and reads its manifest back.
func (s *memory) take(t testing.TB, b *Bundle) Manifest {
	t.Helper()
	ok(t, b.Upload(t.Context(), s, ""))
	return must(Read(t.Context(), s, "", b.Manifest()))
}

func (s *memory) takeTree(t testing.TB, tr tree) Manifest {
	return s.take(t, must(Scan(t.Context(), tr.make(t), []string{"."})))
}

// returning is the result of a task that has returned some files to the store.
func (s *memory) returning(t testing.TB, index int, tr tree) *job.Result {
	manifest := job.BlobOf(s.takeTree(t, tr).Encode())
	return &job.Result{Index: index, ID: strconv.Itoa(index), State: job.Succeeded, Made: &job.Made{Files: &manifest}}
}

// filled is a new folder with a bundle's files.
func filled(t *testing.T, b *Bundle) string {
	t.Helper()
	s, dir := newMemory(), t.TempDir()
	ok(t, Fill(t.Context(), dir, s.take(t, b), s.open))
	return dir
}

// needAnyName skips on a file system that takes only UTF-8.
func needAnyName(t *testing.T) {
	if os.WriteFile(filepath.Join(t.TempDir(), "\xff"), nil, 0o666) != nil {
		t.Skip("names must be UTF-8 here")
	}
}
