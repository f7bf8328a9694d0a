package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestAFolderSurvivesTheJourney(t *testing.T) {
	needAnyName(t)
	sent := tree{
		"run.sh": "#!/bin/sh", "tool": "#!" + large, "none": "", "d/empty": "/", "d/big": large, "d/same": large, "d/.hidden": "h",
		"d/up": "-> ../run.sh", "d/dangling": "-> gone", "d/loop": "-> .", "caf\xe9/a b\n*[?\\": "odd", "-rf": "dash", strings.Repeat("n", 255): "long",
	}
	b := must(Scan(t.Context(), sent.make(t), []string{"."}))
	sent.expectIn(t, filled(t, b))
	s, target := newMemory(), t.TempDir()
	ok(t, Write(t.Context(), target, s.take(t, b), s.open))
	sent.expectIn(t, target)

	again := must(Scan(t.Context(), target, []string{"./", "d"}))
	if s.take(t, again); again.Manifest() != b.Manifest() || s.puts != 3 {
		t.Errorf("two blobs and a manifest took %d puts", s.puts)
	}
}

func TestPathsAsPeopleTypeThem(t *testing.T) {
	top := tree{
		"work/a": "a", "work/d/b": "b", "work/d/up": "-> sub/../b", "work/d/sub": "/", "work/far": "-> ../else/where", "work/gone": "-> nothing",
		"else/where/c": "c", "else/a": "other", "alias": "-> work",
		"work/away": "-> ../else/tricky", "else/tricky/up": "-> ../a", "work/leaky/out": "-> ../../else/a",
	}.make(t)
	work := top + "/work"
	tree{"abs/in": "-> " + work + "/a", "wild/out": "-> " + top + "/else"}.in(t, work)
	ok(t, syscall.Mkfifo(work+"/pipe", 0o666))
	for typed, want := range map[string]tree{
		"./a": {"a": "a"}, work + "/a": {"a": "a"}, top + "/alias/a": {"a": "a"}, "../work/a": {"a": "a"}, "d/../a": {"a": "a"},
		"d//": {"d/b": "b", "d/up": "-> b", "d/sub": "/"}, "far": {"far/c": "c"}, "far/c": {"far/c": "c"}, "abs": {"abs/in": "-> ../a"},
	} {
		for _, root := range []string{work, top + "/alias"} {
			want.expectIn(t, filled(t, must(Scan(t.Context(), root, []string{typed}))))
		}
	}
	for typed, want := range map[string]string{
		"../else/a": "is outside", top + "/else/a": "is outside", "far/../a": "is outside", "": "empty", "b": "b: no such file",
		`d\b`: "write /", "gone": "does not exist", "leaky": "leaky/out is a link", "wild": "wild/out is a link", "away": "away/up is a link", "pipe": "pipe is a pipe",
	} {
		_, err := Scan(t.Context(), work, []string{typed})
		refused(t, err, want)
	}
}

func TestANameThatOnlyLooksTheSameIsExplained(t *testing.T) {
	needAnyName(t)
	_, err := Scan(t.Context(), tree{"caf\u00e9": "1"}.make(t), []string{"cafe\u0301"})
	refused(t, err, "accents")
}

func TestAFileThatChangesIsNamed(t *testing.T) {
	for _, c := range [][2]string{{"small", "other"}, {"small", "longer"}, {large, strings.ToUpper(large)}, {large, "short"}} {
		dir := tree{"f": c[0]}.make(t)
		ok(t, os.Chtimes(dir+"/f", time.Time{}, time.Unix(1, 0)))
		b := must(Scan(t.Context(), dir, []string{"f"}))
		tree{"f": c[0]}.in(t, dir)
		ok(t, b.Upload(t.Context(), newMemory(), ""))
		tree{"f": c[1]}.in(t, dir)
		err := b.Upload(t.Context(), newMemory(), "")
		refused(t, err, "f changed while")
		ok(t, os.Remove(dir+"/f"))
		if gone := b.Upload(t.Context(), newMemory(), ""); !errors.Is(err, job.Invalid) || !errors.Is(gone, job.Invalid) {
			t.Errorf("the client would try again after %v, or %v", err, gone)
		}
	}

	dir := tree{"f": large}.make(t)
	file, before, err := openFile(dir, "f")
	ok(t, err)
	defer file.Close()
	tree{"f": large + "more"}.in(t, dir)
	_, err = readFile(t.Context(), file, before, &Entry{Path: "f"})
	refused(t, err, "f changed while")
}

// The files are overwritten with their sizes and times kept, so a second reading would show.
func TestWhatEveryTaskNamesIsHashedOnce(t *testing.T) {
	dir := tree{"model": large, "lib/a": large, "1": "1", "2": "2"}.make(t)
	s := must(NewScanner(dir))
	first := must(s.Scan(t.Context(), []string{"model", "lib", "1"}))
	for _, name := range []string{"model", "lib/a"} {
		was := must(os.Stat(filepath.Join(dir, name))).ModTime()
		tree{name: strings.ToUpper(large)}.in(t, dir)
		ok(t, os.Chtimes(filepath.Join(dir, name), was, was))
	}
	second := must(s.Scan(t.Context(), []string{"./model", "lib/", "2"}))
	if first[0] != second[0] || second[1].entries.Find("model").Blob != job.BlobOf([]byte(large)) {
		t.Error("it was read again")
	}
}

func TestInlineFilesAreBounded(t *testing.T) {
	sent := tree{}
	for i := range 2 * inlineBudget / smallFile {
		sent[fmt.Sprint(i)] = fmt.Sprintf("%*d", smallFile, i)
	}
	b := must(Scan(t.Context(), sent.make(t), []string{"."}))
	if b.Manifest().Size > inlineBudget*11/10 {
		t.Errorf("the manifest has %d bytes", b.Manifest().Size)
	}
	sent.expectIn(t, filled(t, b))
}

func TestSenderExpandsOnlyWhatNamesNoFile(t *testing.T) {
	dir := tree{"a[1].txt": "plain", "a1.txt": "1", "d/b.txt": "b", "far": "-> d"}.make(t)
	sender := must(NewSender(dir))
	for typed, want := range map[string]tree{
		"a[1].txt": {"a[1].txt": "plain"}, "a[0-9].txt": {"a1.txt": "1"}, "far/*": {"far/b.txt": "b"}, dir + "/**/b.*": {"d/b.txt": "b"},
	} {
		manifests, _, err := sender.Send(t.Context(), []Name{Typed(typed)})
		ok(t, err)
		s, target := newMemory(), t.TempDir()
		ok(t, sender.Supply(t.Context(), s, append(manifests, job.Blob{})))
		ok(t, Fill(t.Context(), target, must(Read(t.Context(), s, "", manifests[0])), s.open))
		want.expectIn(t, target)
		sender.Remove(manifests)
	}
	if len(sender.bundles) > 0 {
		t.Error("the supplier keeps what was removed")
	}
	_, _, err := sender.Send(t.Context(), []Name{Typed("*.csv")})
	refused(t, err, "nothing matches *.csv")
}

func TestScanStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Scan(ctx, tree{"a": large}.make(t), []string{"."}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
