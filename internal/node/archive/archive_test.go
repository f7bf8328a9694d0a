package archive

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

var recording = flag.Bool("record", false, "write the fixture of the present format; never for one that is released")

const (
	fixture     = "testdata/format-1"
	summaryFile = "summary"
)

var epoch = time.Unix(1_800_000_000, 0)

// blobs is a store in memory, of one holder's finished blobs. It gives them in small pieces.
type blobs struct {
	store.Peer
	byName map[string][]byte
}

func (b blobs) Read(_ context.Context, name store.Name, offset int64, _ time.Duration) ([]byte, store.Info, error) {
	data, ok := b.byName[name.Blob]
	if !ok || offset < 0 {
		return nil, store.Info{}, job.Errorf(job.NotFound, "there is no %s", name)
	}
	rest := data[min(offset, int64(len(data))):]
	return rest[:min(len(rest), 100)], store.Info{Size: int64(len(data)), Ref: store.Ref{1}}, nil
}

func readerOf(labels, rows, jobs []byte) *Reader {
	return NewReader(blobs{byName: map[string][]byte{labelsBlob: labels, rowsBlob: rows, jobsBlob: jobs}})
}

// sampleJobs are three that took a second each, a minute apart. The second has failed, and is kept for a day.
func sampleJobs() (jobs []Job) {
	for i, name := range []string{"first", "second", "third"} {
		spec := job.Spec{Name: name, Key: "key of " + name, Tenant: "ops"}
		saved := ledger.SavedJob{ID: proto.JobID(i + 1), State: job.Succeeded, Counts: job.Counts{Total: 1}}
		if name == "second" {
			spec.Retain, saved.State = 24*time.Hour, job.Failed
		}
		saved.Spec = spec
		saved.Counts.Add(saved.State)
		saved.Results.Append(&job.Result{State: saved.State, Output: []byte(name + "\xff")}, 1)
		status := job.Status{
			ID: fmt.Sprint("owner-", saved.ID), Name: name, Tenant: spec.Tenant, State: saved.State, Counts: saved.Counts,
			Submitted: epoch.Add(time.Duration(i) * time.Minute), Elapsed: time.Second,
		}
		jobs = append(jobs, Job{Row{Number: saved.ID, Status: status, Key: spec.Key, Retain: spec.Retain}, saved})
	}
	return jobs
}

func sampleBatch() *Batch {
	b := Encode(1, "holder", sampleJobs())
	b.Summary.Jobs = ledger.SetOf([]proto.JobID{1, 2, 3})
	return b
}

func names(t *testing.T, r *Reader, v View, l Listing) string {
	t.Helper()
	page, err := r.List(t.Context(), v, l, nil)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, status := range page {
		all = append(all, status.Name)
	}
	return strings.Join(all, " ")
}

func TestArchiveOfFormat1(t *testing.T) {
	if b := sampleBatch(); *recording {
		for name, data := range map[string][]byte{labelsBlob: b.labels, rowsBlob: b.rows, jobsBlob: b.jobs, summaryFile: b.Summary.Entry().Data} {
			if err := errors.Join(os.MkdirAll(fixture, 0o750), os.WriteFile(filepath.Join(fixture, name), data, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
	}
	file := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(fixture, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var summary ledger.Archive
	if _, err := summary.UnmarshalMsg(file(summaryFile)); err != nil {
		t.Fatal(err)
	}
	r, v := readerOf(file(labelsBlob), file(rowsBlob), file(jobsBlob)), View{[]*ledger.Archive{&summary}, epoch.UnixNano(), time.Hour}
	for _, want := range sampleJobs() {
		for _, q := range []Query{{Number: want.Number}, {Key: want.Key}} {
			got, err := r.Find(t.Context(), View{q.Candidates(v.Archives), v.Now, v.Retain}, q)
			if err != nil || got == nil {
				t.Fatalf("%+v finds nothing: %v", q, err)
			}
			var result job.Result
			_, _ = result.UnmarshalMsg(got.Saved.Results.Read(&job.Cursor{}))
			if !reflect.DeepEqual(got.Status, want.Status) || got.Saved.Spec.Difference(&want.Saved.Spec) != "" || string(result.Output) != want.Status.Name+"\xff" {
				t.Errorf("%+v finds %+v", q, got)
			}
		}
	}
	if got := names(t, r, v, Listing{Filter: job.Filter{Name: "IR", Tenant: "ops"}, Limit: 9}); got != "third first" {
		t.Errorf("the search finds %q", got)
	}
}

func TestExpiredJobIsNotShown(t *testing.T) {
	b := sampleBatch()
	r := readerOf(b.labels, b.rows, b.jobs)
	for after, want := range map[time.Duration]string{0: "third second first", time.Hour + time.Second: "third second", 2 * time.Hour: "second", 25 * time.Hour: ""} {
		v := View{[]*ledger.Archive{&b.Summary}, epoch.Add(after).UnixNano(), time.Hour}
		first, _ := r.Find(t.Context(), v, Query{Key: "key of first"})
		got := names(t, r, v, Listing{Limit: 9})
		if got != want || (first != nil) != (after == 0) || (Expiry(&b.Summary, v.Retain) <= v.Now) != (want == "") {
			t.Errorf("after %v it lists %q, finds %v and expires at %d", after, got, first, Expiry(&b.Summary, v.Retain))
		}
	}
}

func TestListingMergesArchivesThatOverlap(t *testing.T) {
	local, jobs := store.Local{Store: store.New(store.Config{Dir: t.TempDir()})}, sampleJobs()
	defer local.Store.Close()
	v := View{Now: epoch.UnixNano(), Retain: time.Hour}
	for i, some := range [][]Job{{jobs[2], jobs[0]}, {jobs[1]}} {
		b := Encode(i+1, NewHolder(1, i+1), some)
		if number, _ := NumberOf(b.Summary.Holder); number != i+1 || b.Put(t.Context(), local) != nil {
			t.Fatalf("cannot store %s", b.Summary.Holder)
		}
		for _, j := range some {
			b.Summary.Jobs = ledger.JobSet(b.Summary.Jobs).With(j.Number)
		}
		v.Archives = append(v.Archives, &b.Summary)
	}
	for want, l := range map[string]Listing{
		"third second": {Limit: 2}, "second first": {Cursor: jobs[2].Status.Cursor(), Limit: 9}, "first": {Cursor: jobs[1].Status.Cursor(), Limit: 9},
	} {
		if got := names(t, NewReader(local), v, l); got != want {
			t.Errorf("%+v lists %q", l, got)
		}
	}
}

func TestLaterFormatIsRefused(t *testing.T) {
	b := sampleBatch()
	later := slices.Concat(fmt.Appendf(nil, headerText, formatVersion+1), b.rows)
	_, err := readerOf(b.labels, later, b.jobs).Find(t.Context(), View{Archives: []*ledger.Archive{&b.Summary}}, Query{Number: 1})
	if err == nil || !strings.Contains(err.Message, "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	b := sampleBatch()
	f.Add(b.labels, b.rows, b.jobs)
	f.Add(b.labels[:30], b.rows[:200], b.jobs[:200])
	f.Fuzz(func(t *testing.T, labels, rows, jobs []byte) {
		r, v := readerOf(labels, rows, jobs), View{Archives: []*ledger.Archive{&b.Summary}}
		if j, _ := r.Find(t.Context(), v, Query{Number: 2}); j != nil && j.Saved.ID != 2 {
			t.Errorf("found job %d", j.Saved.ID)
		}
		if page, _ := r.List(t.Context(), v, Listing{Filter: job.Filter{Name: "ir"}, Cursor: "f", Limit: 1}, nil); len(page) > 1 {
			t.Errorf("listed %d jobs", len(page))
		}
		_ = r.Each(t.Context(), "holder", func(*Job) {})
	})
}
