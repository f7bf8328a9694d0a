package files

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func inline(path, data string, run bool) Entry {
	return Entry{Path: path, Run: run, Inline: true, Data: []byte(data), Blob: job.BlobOf([]byte(data))}
}

var sample = Manifest{
	{Path: "bin/tool", Run: true, Blob: job.BlobOf(bytes.Repeat([]byte("tool"), 5000))},
	inline("caf\xe9 \n*.txt", "odd", false),
	{Path: "data", Kind: Folder},
	{Path: "data/big", Blob: job.Blob{Ref: job.Ref{1, 2, 3}, Size: 5 << 30}},
	{Path: "data/tool", Kind: Link, Target: "../bin/tool"},
	inline("empty", "", false),
	inline("run.sh", "#!/bin/sh\n", true),
}

func TestManifestOfFormat1(t *testing.T) {
	stored := must(os.ReadFile("testdata/manifest-1"))
	if got, err := Decode(stored); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
	if !bytes.Equal(sample.Encode(), stored) {
		t.Error("the same files give other bytes, so no cache would know them")
	}
	if blobs := sample.Blobs(); len(blobs) != 2 {
		t.Errorf("got the blobs %v", blobs)
	}
}

func TestBadManifestsAreRefused(t *testing.T) {
	link := func(path, target string) Entry { return Entry{Path: path, Kind: Link, Target: target} }
	for i, c := range []struct {
		m    Manifest
		want string
	}{
		{Manifest{{Path: "../a"}}, "outside"},
		{Manifest{{Path: "/a"}}, "outside"},
		{Manifest{{Path: "a/../b"}}, "plain path"},
		{Manifest{{Path: "."}}, "plain path"},
		{Manifest{{Path: ""}}, "empty"},
		{Manifest{{Path: "a\x00"}}, "NUL"},
		{Manifest{{Path: "b"}, {Path: "a"}}, "order"},
		{Manifest{{Path: "a"}, {Path: "a"}}, "order"},
		{Manifest{{Path: "a"}, {Path: "a.b"}, {Path: "a/b"}}, "a is a file"},
		{Manifest{link("a", "."), {Path: "a/b"}}, "a is a link"},
		{Manifest{link("a", "/b")}, "outside"},
		{Manifest{link("a/b", "../../c")}, "outside"},
		{Manifest{link("a", "."), link("b", "a/../c")}, "outside"},
	} {
		_, err := Decode(c.m.Encode())
		refused(t, err, c.want)
		if t.Failed() {
			t.Fatalf("in case %d", i)
		}
	}
	for data, want := range map[string]string{"": "not a list", magic + "2\n": "upgrade", header + "f\x01a\x05": "damaged", header + "?\x01a": "damaged"} {
		_, err := Decode([]byte(data))
		refused(t, err, want)
	}
	_, err := Load(job.Blob{Size: MaxManifest + 1}, nil)
	refused(t, err, "limit")
}

func TestOfBlobsAndMerge(t *testing.T) {
	one, two := job.BlobOf([]byte("1")), job.BlobOf([]byte("2"))
	first := must(OfBlobs(map[string]job.Blob{"./a": one, "b//c": one}))
	merged := must(Merge(first, must(OfBlobs(map[string]job.Blob{"a": two}))))
	if len(merged) != 2 || merged.Find("a").Blob != two || merged.Find("b/c") == nil {
		t.Errorf("got %+v", merged)
	}
	_, err := Merge(first, Manifest{{Path: "b"}})
	refused(t, err, "b is a file")
	_, err = OfBlobs(map[string]job.Blob{"a": one, "./a": two})
	refused(t, err, "twice")
}

func FuzzDecode(f *testing.F) {
	f.Add(sample.Encode())
	f.Add([]byte(header))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Decode(data); err == nil && !bytes.Equal(m.Encode(), data) {
			t.Errorf("%+v has two forms", m)
		}
	})
}
