package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// usedFolder has a snapshot, and a log that goes on after it.
func usedFolder(t *testing.T) (*cluster, string) {
	c := newCluster(t)
	c.snapshotBytes = 20 * minEntryBytes
	p := c.start(t.TempDir(), 1)
	c.write(35, 500, p)
	eventually(t, "compaction", func() bool { first, _ := p.store.FirstIndex(); return first > 1 })
	p.kill().forget()
	return c, p.dir
}

func copyOf(t *testing.T, dir string) string {
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // nothing, for a folder
		files[path] = string(data)
		return err
	}))
	return files
}

func edit(pattern string, change func([]byte) []byte) func(string) error {
	return func(dir string) error {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		data, err := os.ReadFile(paths[0])
		return errors.Join(err, os.WriteFile(paths[0], change(data), 0o600))
	}
}

func replace(pattern, old, with string) func(string) error {
	return edit(pattern, func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) })
}

func remove(names ...string) func(string) error {
	return func(dir string) (err error) {
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		return err
	}
}

func TestDamageIsRefused(t *testing.T) {
	t.Parallel()
	c, sound := usedFolder(t)
	page := os.Getpagesize()
	for name, test := range map[string]struct {
		damage        func(dir string) error
		cause, remedy string
	}{
		"newer format":      {replace(markerFile, "2", "3"), "format 3", "upgrade"},
		"garbled marker":    {replace(markerFile, "2", "?"), "names no format", "backup"},
		"no marker":         {remove(markerFile), "FORMAT is missing", "backup"},
		"no database":       {remove(databaseFile), "log.db: it is missing", "backup"},
		"not ours":          {remove(markerFile, databaseFile), `holds "snapshots"`, "empty folder"},
		"empty database":    {edit(databaseFile, func([]byte) []byte { return nil }), "cut short", "backup"},
		"short database":    {edit(databaseFile, func(b []byte) []byte { return b[:4*page] }), "cut short", "backup"},
		"zeroed database":   {edit(databaseFile, func(b []byte) []byte { clear(b); return b }), "header", "backup"},
		"zeroed pages":      {edit(databaseFile, func(b []byte) []byte { clear(b[2*page:]); return b }), "garbled", "backup"},
		"second header":     {edit(databaseFile, func(b []byte) []byte { b[page+40]++; return b }), "header", "backup"},
		"garbled batch":     {replace(databaseFile, "item30", "item31"), "wrong checksum", "backup"},
		"garbled identity":  {replace(databaseFile, `"run":1`, `"run":2`), "wrong checksum", "backup"},
		"lost term":         {replace(databaseFile, "CurrentTerm", "CurrentTern"), "term is missing", "backup"},
		"no snapshot":       {remove(snapshotsDir), "snapshot up to entry", "backup"},
		"garbled snapshot":  {replace("snapshots/*/state.bin", "item1", "item2"), "CRC", "backup"},
		"garbled its index": {replace("snapshots/*/meta.json", `"Index":2`, `"Index":3`), "description", "backup"},
		"garbled its peers": {replace("snapshots/*/meta.json", `"Suffrage":0`, `"Suffrage":1`), "description", "backup"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOf(t, sound)
			must(t, test.damage(dir))
			before := filesIn(t, dir)
			_, err := c.open(dir, "", 1)
			wantError(t, err, dir, test.cause, test.remedy)
			wantError(t, Recover(dir), dir, test.cause)
			if !errors.Is(err, job.Invalid) {
				t.Error("the error has no code")
			}
			if !maps.Equal(filesIn(t, dir), before) {
				t.Error("the folder was changed")
			}
		})
	}
}

// Damage to a free page does no harm. Any other must be refused, never crashed on or overlooked.
func TestRandomDamageLosesNothingSilently(t *testing.T) {
	t.Parallel()
	c, sound := usedFolder(t)
	refused := 0
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		dir := copyOf(t, sound)
		must(t, edit(databaseFile, func(b []byte) []byte {
			page := os.Getpagesize()
			for range 3 { // near the start of a page, where its structure is
				b[r.IntN(len(b)/page)*page+r.IntN(16<<r.IntN(6))] ^= byte(1 + r.IntN(255))
			}
			return b
		})(dir))
		p, err := c.open(dir, "", 1)
		if err != nil {
			wantError(t, err, "damaged")
			refused++
			continue
		}
		if got := c.leader(p).kill().state.all(); !slices.Equal(got, c.acknowledged) {
			t.Fatalf("seed %d: it started with %v", seed, got)
		}
	}
	if refused == 0 {
		t.Error("no damage was found")
	}
}

func TestFolderInUseOrUnwritable(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := c.start(t.TempDir(), 1)
	_, err := c.open(p.dir, "", 1)
	wantError(t, err, p.dir, "in use by another process", "stop it")
	_, err = c.open(filepath.Join(p.dir, markerFile), "", 1)
	wantError(t, err, p.dir, "not a directory", "another folder")
	wantError(t, Recover(t.TempDir()), "holds no journal")

	if os.Geteuid() == 0 {
		t.Skip("no folder is unwritable to root")
	}
	must(t, os.Chmod(p.kill().dir, 0o500))
	defer func() { must(t, os.Chmod(p.dir, 0o700)) }()
	_, err = c.open(p.dir, "", 1)
	wantError(t, err, p.dir, "cannot be written", "permissions")
}

func TestInterruptedCreationStartsAgain(t *testing.T) {
	t.Parallel()
	for _, left := range [][]string{{}, {draftFile}, {draftFile, databaseFile}} {
		c, dir := newCluster(t), t.TempDir()
		must(t, os.Chmod(dir, 0o755))
		must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
		for _, name := range left {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte("harr"), 0o600))
		}
		c.write(1, 0, c.start(dir, 1))
		info, err := os.Stat(dir)
		must(t, err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("the folder has mode %v", info.Mode())
		}
	}
}

func TestInterruptedFormingStartsAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p, err := c.open(t.TempDir(), "", 1)
	must(t, err)
	must(t, p.raft.BootstrapCluster(configurationOf(p.identity().ID)).Error())
	c.write(1, 0, c.start(p.kill().dir, 1))
}

// A limit on the size of files stands in for a full disk. It holds for a whole process, so a child runs the test.
func TestFullDisk(t *testing.T) {
	const inChild = "HARRIER_TEST_FULL_DISK"
	if os.Getenv(inChild) == "" {
		t.Parallel()
		child := exec.Command(os.Args[0], "-test.run=^TestFullDisk$", "-test.timeout=1m")
		child.Env = append(os.Environ(), inChild+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var roomy syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	limit := func(size uint64) {
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: roomy.Max}))
	}
	defer limit(roomy.Cur)

	for _, snapshotBytes := range []int64{0, 1} { // the log fills the disk, then a snapshot does
		c := newCluster(t)
		c.snapshotBytes = snapshotBytes
		p := c.leader(c.startEmpty(1, 1)...)
		term := p.term.Load()
		limit(1 << 20)
		var err error
		for i := 0; err == nil && i < 1000; i++ {
			batch := bytes.Repeat([]byte{'a' + byte(i%26)}, 8<<10)
			if err = term.Append(batch)(); err == nil {
				c.acknowledged = append(c.acknowledged, string(batch))
			}
		}
		wantError(t, err, "the disk is full")
		p.fails(p.dir, "the disk is full", "make space")
		p.kill()

		limit(1)
		_, err = c.open(p.dir, "", 1)
		wantError(t, err, "the disk is full")

		limit(roomy.Cur)
		p = c.leader(c.start(p.dir, 1))
		if got, n := p.kill().state.all(), len(c.acknowledged); n == 0 || len(got) < n || !slices.Equal(got[:n], c.acknowledged) {
			t.Errorf("%d batches were acknowledged, and %d came back", n, len(got))
		}
	}
}
