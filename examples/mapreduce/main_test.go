package main

import (
	"bytes"
	"context"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the program, as a driver and as its workers.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	scratch := must(os.MkdirTemp("", "mapreduce")) // for the stores that killed workers leave
	defer os.RemoveAll(scratch)
	os.Setenv("TMPDIR", scratch)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func self(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(bounded(t), must(os.Executable()), args...)
}

func mapreduce(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, messages bytes.Buffer
	cmd := self(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &messages
	err = cmd.Run()
	return out.String(), messages.String(), err
}

func save(t *testing.T, texts ...string) (dir string) {
	dir = t.TempDir()
	for i, text := range texts {
		check(t, os.WriteFile(filepath.Join(dir, string(rune('a'+i))+".csv"), []byte(text), 0o600))
	}
	return dir
}

func TestExamplesUseThePublicAPIAlone(t *testing.T) {
	files := append(must(filepath.Glob("../*.go")), must(filepath.Glob("../*/*.go"))...)
	if len(files) == 0 {
		t.Fatal("found no examples")
	}
	for _, path := range files {
		for _, imported := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)).Imports {
			if strings.Contains(imported.Path.Value, "/internal") {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/sales.csv")))
	dir := save(t, clean, "\ufeff"+clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(strings.Replace(clean, "ü", "u\u0308", 1)),
		"\n"+clean+"\n,,,\n", "", "Price, City\n1, =1+1\n")
	got, messages, err := mapreduce(t, "groupby", "--by", "city", "--value", "price", dir)
	if want := "city,count,sum,mean\n'=1+1,1,1,1\nLima,10,-20,-4\nOslo,10,1.5,0.15\nZürich,10,6152.5,615.25\n"; err != nil || got != want || messages != "" {
		t.Errorf("got %q, %q, %v; want %q", got, messages, err, want)
	}
	got, messages, err = mapreduce(t, "wordcount", save(t, "to be\n", "\ufeffto\tbe", "to\r\n\r\nbé\r\n"))
	if want := "      2 be\n      1 bé\n      3 to\n"; err != nil || got != want {
		t.Errorf("got %q, %q, %v; want %q", got, messages, err, want)
	}
}

func TestBadRowsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"k;v\na;1\n":         `no column "k"`,
		"k,v,v\na,1,2\n":     `two columns are named "v"`,
		"k,v\na,1\nb,1/2\n":  `line 3: v: "1/2" is not a number`,
		"k,v\na,1,200\n":     "line 2 has 3 cells",
		"k,v\na\n":           "line 2 has 1 cells",
		"k,v\nZ\xfcrich,1\n": "not UTF-8",
		"k,v\n\"a,1\n":       "line 2",
	} {
		err := readRows(strings.NewReader(text), options{By: "k", Value: "v", Delimiter: ','}, func(string, group) {})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMistakesEndTheProgramWithTheirCause(t *testing.T) {
	dir := save(t, "k,v\na,many\n")
	for want, args := range map[string][]string{
		`a.csv: line 2: v: "many"`: {"groupby", "--by=k", "--value=v", dir},
		"no such file":             {"wordcount", filepath.Join(dir, "absent")},
		"has no files":             {"wordcount", t.TempDir()},
		"give 1 or more":           {"wordcount", "--workers=0", dir},
		"is not a size":            {"sort", "--generate=2GB"},
		"a line of over 1 MiB":     {"sort", save(t, strings.Repeat("x", 1<<20+1))},
	} {
		if out, messages, err := mapreduce(t, args...); err == nil || out != "" || !strings.Contains(messages, want) {
			t.Errorf("%q: got %q, %q, %v; want %q", args, out, messages, err, want)
		}
	}
}
