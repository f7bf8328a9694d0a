package journal

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
)

var recording = flag.Bool("record", false, "write the fixture of the present format; never for one that is released")

// The fixture is a usedFolder: 35 batches, the earlier ones only in its snapshot.
const (
	fixture        = "testdata/format-1.zip"
	fixtureBatches = 35
)

func recordFixture(t *testing.T) {
	_, dir := usedFolder(t)
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll("testdata", 0o750)))
	must(t, os.WriteFile(fixture, zipped.Bytes(), 0o600))
}

func TestFolderOfFormat1WithASnapshotAndALogTail(t *testing.T) {
	if *recording {
		recordFixture(t)
	}
	t.Parallel()
	archive, err := zip.OpenReader(fixture)
	must(t, err)
	defer archive.Close()
	c, dir := newCluster(t), t.TempDir()
	must(t, os.CopyFS(dir, archive))
	for i := range fixtureBatches {
		c.acknowledged = append(c.acknowledged, fmt.Sprint("item", i))
	}

	var snapshotted list
	f, err := lockFolder(dir, false)
	must(t, err)
	_, err = f.check(snapshotted.Restore)
	f.unlock()
	must(t, err)
	if n := len(snapshotted.all()); n == 0 || n >= fixtureBatches {
		t.Fatalf("the snapshot has %d of the %d batches", n, fixtureBatches)
	}

	var replayed list
	_, err = Replay(dir, &replayed)
	must(t, err)
	if !slices.Equal(replayed.all(), c.acknowledged) {
		t.Errorf("replaying gives %q", replayed.all())
	}

	p := c.start(dir, 1)
	c.agree(p)
	if marker, _ := os.ReadFile(dir + "/" + markerFile); string(marker) != fmt.Sprintf(markerText, formatVersion) {
		t.Errorf("an earlier release would still open it: %q", marker)
	}
	c.write(1, 0, p)
	c.agree(c.start(p.kill().dir, 1))
}
