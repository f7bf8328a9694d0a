package workload

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	cleanTR = "10 2 1.5 1 2\n12.5 1 0.25 0.25\n"
	swfTail = " -1 1 1 1 -1 -1 -1 -1 -1\n"
)

func zipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte(text)); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func readAs(t *testing.T, name, text string) (Trace, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

func TestTraceAsPeopleSaveIt(t *testing.T) {
	want := Trace{Jobs: []Job{
		{Tasks: []time.Duration{time.Second, 2 * time.Second}, Stated: 1500 * time.Millisecond},
		{Due: 2500 * time.Millisecond, Tasks: []time.Duration{250 * time.Millisecond}, Stated: 250 * time.Millisecond},
	}}
	for name, text := range map[string]string{
		"clean.tr":     cleanTR,
		"no-extension": cleanTR,
		"crlf.tr":      strings.ReplaceAll(cleanTR, "\n", "\r\n"),
		"cr.tr":        strings.ReplaceAll(cleanTR, "\n", "\r"),
		"bom.tr":       "\ufeff" + cleanTR,
		"utf16.tr":     "\xff\xfe" + strings.Join(strings.Split(cleanTR, ""), "\x00") + "\x00",
		"tabs.tr":      strings.ReplaceAll(cleanTR, " ", "\t "),
		"blank.tr":     "\n# a comment\n" + strings.ReplaceAll(cleanTR, "\n", " \n\n"),
		"unended.tr":   strings.TrimSpace(cleanTR),
		"unsorted.tr":  "12.5 1 0.25 0.25\n1e1 2.0 1.5 1 2\n",
		"packed.TR.GZ": zipped(t, cleanTR),
	} {
		if got, err := readAs(t, name, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestStandardWorkloadFormat(t *testing.T) {
	text, err := os.ReadFile("../../testdata/sample.swf")
	if err != nil {
		t.Fatal(err)
	}
	const s = time.Second
	want := Trace{Skipped: 1, Jobs: []Job{
		{Tasks: []time.Duration{30 * s, 30 * s, 30 * s, 30 * s}, Stated: 60 * s},
		{Due: 10 * s, Tasks: []time.Duration{1200 * s, 1200 * s, 1200 * s, 1200 * s, 1200 * s, 1200 * s, 1200 * s, 1200 * s}, Stated: 3600 * s},
		{Due: 30 * s, Tasks: []time.Duration{5 * s / 2, 5 * s / 2}},
	}}
	for name, text := range map[string]string{"log.swf": string(text), "log.swf.gz": zipped(t, string(text))} {
		if got, err := readAs(t, name, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestThePartsOfAnSWFJobAreOneJob(t *testing.T) {
	line := func(number, submit, runTime, status int) string {
		return fmt.Sprintf("%d %d 0 %d 2 -1 -1 2 60 -1 %d 1 1 -1 -1 -1 -1 -1\n", number, submit, runTime, status)
	}
	const s = time.Second
	want := Trace{Jobs: []Job{
		{Tasks: []time.Duration{30 * s, 30 * s}, Stated: 60 * s},
		{Due: 5 * s, Tasks: []time.Duration{7 * s, 7 * s}, Stated: 60 * s},
	}}
	whole, other := line(1, 100, 30, 1), line(2, 105, 7, 5)
	parts := line(1, 100, 10, 2) + line(1, -1, 15, 2) + line(1, -1, 5, 3)
	for name, text := range map[string]string{
		"parts alone":         parts + other,
		"whole first":         whole + parts + other,
		"whole last":          parts + whole + other,
		"apart, and it fails": line(1, 100, 10, 2) + other + line(1, 120, 20, 4),
	} {
		if got, err := readAs(t, "a.swf", text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
	want.Skipped = 1
	if got, err := readAs(t, "a.swf", whole+other+line(3, 110, 10, 2)+line(3, -1, -1, 3)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("a part of unknown length: got %v, %v", got, err)
	}
}

func TestBadTraceNamesLineAndCause(t *testing.T) {
	packed := zipped(t, strings.Repeat(cleanTR, 100))
	for _, c := range []struct{ name, text, want string }{
		{"a.tr", cleanTR + "\n13 3 1 1 1\n", "line 4: field 2 says 3 tasks, but 2 task times follow"},
		{"a.tr", "1 1 1 1,5\n", `line 1: field 4 (task time) is "1,5"`},
		{"a.tr", "1 1 1 -2\n", `field 4 (task time) is "-2"`},
		{"a.tr", "NaN 1 1 1\n", `field 1 (arrival) is "NaN"`},
		{"a.tr", "1 1 1e300 1\n", "field 3 (mean task time)"},
		{"a.tr", "1 1.5 1 1\n", "field 2 (number of tasks)"},
		{"a.tr", "1,1,1,1\n", "separated by spaces"},
		{"a.tr", "# nothing\n", "no job"},
		{"a.txt", "1 100 0 30 4 -1 -1 4 60" + swfTail, "end the name in .swf"},
		{"a.swf", ";\n1 100 0 30\n", "line 2: it has 4 fields"},
		{"a.swf", "1 100 0 soon 4 -1 -1 4 60" + swfTail, `field 4 (run time) is "soon"`},
		{"a.swf", "1 100 0 30 99999999999 -1 -1 4 60" + swfTail, "field 5 (processors)"},
		{"a.tr.gz", cleanTR, "does not unpack"},
		{"a.tr.gz", packed[:len(packed)-12], "unexpected EOF"},
	} {
		_, err := readAs(t, c.name, c.text)
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s %.40q: got %v, want %q", c.name, c.text, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(cleanTR)
	f.Add("; log\n1 100 0 30 4 -1 -1 4 60" + swfTail)
	f.Add(cleanPods)
	f.Add(nodeList)
	f.Add(cleanWorkflow)
	f.Fuzz(func(t *testing.T, text string) {
		nodes, _ := readNodes(strings.NewReader(text))
		for _, n := range nodes {
			if n.Slots < 1 || n.Resources.Check() != "" {
				t.Fatalf("%+v is not valid", n)
			}
		}
		pods, _ := readPods(strings.NewReader(text))
		workflow, _ := readWorkflow(strings.NewReader(text))
		for _, j := range append(pods.Jobs, workflow.Jobs...) {
			if j.Due < 0 || j.Mean() < 0 || j.Resources.Check() != "" || j.ListSchedule(2) < j.Ideal() {
				t.Fatalf("%+v is not valid", j)
			}
		}
		for _, read := range []func(io.Reader) (Trace, error){readTR, readSWF} {
			trace, err := read(strings.NewReader(text))
			if err != nil {
				if !strings.Contains(err.Error(), "line") {
					t.Fatalf("the error names no line: %v", err)
				}
				continue
			}
			var last time.Duration
			for i, j := range trace.Jobs {
				if j.Due < last || i == 0 && j.Due != 0 || len(j.Tasks) == 0 || j.Mean() < 0 || j.Ideal() > job.MaxDuration {
					t.Fatalf("job %d is not valid: due %v after %v, with %d tasks", i, j.Due, last, len(j.Tasks))
				}
				last = j.Due
			}
		}
	})
}
