package scheduler

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
)

var recording = flag.Bool("record", false, "write the fixtures of the present format; never for one that is released")

const (
	folderFixture   = "testdata/data-dir-1.zip"
	snapshotFixture = "testdata/snapshot-1.msgp"
	jobsFixture     = "testdata/jobs-1.txt"
)

// fixtureJobs are a job that has ended, one that was cancelled, and one with a task in each stage.
func fixtureJobs() (specs []job.Spec, tasks [][]job.Task) {
	script := &job.Command{Args: []string{"sh", "-c", `cat; echo "$K" >&2; exit 3`}, Env: []string{"K=v"}, Dir: "/", Stdin: []byte("in\xff")}
	overridden := job.Task{ID: "last", Func: "echo", Input: []byte("late"), Overrides: &job.Overrides{Retries: new(2), Timeout: new(time.Hour)}}
	specs = []job.Spec{{Name: "ended", Key: "k1", MaxRunning: 1}, {Name: "cancelled", Key: "k2"}, {Name: "running", Key: "k3", MaxRunning: 1, Priority: 2}}
	for i := range specs {
		specs[i].Durable, specs[i].WaitForWorkers = true, true
	}
	return specs, [][]job.Task{
		{{ID: "a", Func: "echo", Input: []byte("kept")}, {Command: script}},
		{{Func: "missing"}},
		{{Func: "echo", Input: []byte("early")}, {Func: "gate"}, overridden},
	}
}

func recordFixtures(t *testing.T) {
	k, dir := startKeeping(t), t.TempDir()
	central := k.central(Config{DataDir: dir})
	specs, tasks := fixtureJobs()
	Collect(t, Submit(t, k.client, specs[0], tasks[0]))
	Must(k.client.Cancel(t.Context(), Submit(t, k.client, specs[1], tasks[1]).ID()))(t)
	Submit(t, k.client, specs[2], tasks[2])
	k.gate.Await(1)
	central.Close()

	var zipped, snapshot bytes.Buffer
	archive := zip.NewWriter(&zipped)
	Must(central.journal.ledger.Snapshot().WriteTo(&snapshot))(t)
	for _, err := range []error{
		archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll("testdata", 0o750),
		os.WriteFile(folderFixture, zipped.Bytes(), 0o600), os.WriteFile(snapshotFixture, snapshot.Bytes(), 0o600),
		os.WriteFile(jobsFixture, []byte(describeSaved(t, central.journal.ledger.copy())), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// leadFrom is the ledger with which the peer in a folder comes to lead.
func leadFrom(t *testing.T, dir string) snapshot {
	var state sharedLedger
	led := make(chan snapshot, 1)
	j := Must(journal.Open(journal.Config{
		Dir: dir, Addr: "127.0.0.1:1", State: &state, Logger: zap.NewNop(), Announce: func([]byte) {},
		OnFailure: func(err error) { panic(err) },
		Lead: func(term *journal.Term) {
			led <- state.copy()
			<-term.Done()
		},
	}))(t)
	defer j.Close()
	j.SetPeers(nil)
	return <-led
}

func describeSaved(t *testing.T, saved snapshot) string {
	var text strings.Builder
	for _, j := range saved.jobs {
		fmt.Fprintf(&text, "%d %s %s %d %v %+v\n", j.ID, j.Spec.Name, j.Spec.Key, j.Spec.Priority, j.State, j.Counts)
		for data := slices.Concat(j.Tasks...); len(data) > 0; {
			var task job.Task
			data = Must(task.UnmarshalMsg(data))(t)
			fmt.Fprintf(&text, "  task %q %s %q %d\n", task.ID, task.Func, task.Input, j.Spec.RetriesOf(&task))
		}
		for _, try := range j.Tries {
			fmt.Fprintf(&text, "  try %d %d %v\n", try.Index, try.Attempt, try.Worker != 0)
		}
		for data := j.Results.Read(&job.Cursor{}); len(data) > 0; {
			var r job.Result
			data = Must(r.UnmarshalMsg(data))(t)
			p := cmp.Or(r.Process, &job.Process{})
			fmt.Fprintf(&text, "  result %d %q %v %q %d %q %q\n", r.Index, r.ID, r.State, r.Output, p.ExitCode, p.Stdout, p.Stderr)
		}
	}
	return text.String()
}

func TestStoredJobsOfVersion1(t *testing.T) {
	if *recording {
		t.Run("record", recordFixtures)
	}
	archive, dir := Must(zip.OpenReader(folderFixture))(t), t.TempDir()
	defer archive.Close()
	var restored sharedLedger
	if err := errors.Join(os.CopyFS(dir, archive), restored.Restore(bytes.NewReader(Must(os.ReadFile(snapshotFixture))(t)))); err != nil {
		t.Fatal(err)
	}
	want := string(Must(os.ReadFile(jobsFixture))(t))
	for source, saved := range map[string]snapshot{"log": leadFrom(t, dir), "snapshot": restored.copy()} {
		if got := describeSaved(t, saved); got != want || saved.lastJob != 3 {
			t.Errorf("from the %s, with the last job %d:\n%s", source, saved.lastJob, got)
		}
	}
}

// batchOfVersion2 leaves job 1 in an archive that has expired, job 2 in one that has not, and job 3, its retry, in the ledger.
func batchOfVersion2() *ledger.Batch {
	batch := &ledger.Batch{At: 1}
	for id := proto.JobID(1); id <= 3; id++ {
		spec := &job.Spec{Retain: time.Hour}
		if id == 3 {
			spec.Origin = &job.Origin{Of: 2, First: 2}
		}
		batch.Entries = append(batch.Entries, ledger.Entry{Kind: ledger.Begun, Job: id, Spec: spec}, ledger.Entry{Kind: ledger.Sealed, Job: id},
			ledger.Entry{Kind: ledger.JobEnded, Job: id, Number: int(job.Failed)})
	}
	batch.Entries = append(batch.Entries, ledger.Archive{Number: 1, Holder: "kept", Jobs: ledger.SetOf([]proto.JobID{2})}.Entry(),
		ledger.Archive{Number: 2, Holder: "gone", Jobs: ledger.SetOf([]proto.JobID{1})}.Entry(), ledger.Entry{Kind: ledger.ArchiveExpired, Number: 2})
	return batch
}

func TestLedgerOfVersion2(t *testing.T) {
	const batchFixture, snapshotFixture = "testdata/batch-2.msgp", "testdata/snapshot-2.msgp"
	if *recording {
		var l sharedLedger
		var snapshot bytes.Buffer
		batch := Must(batchOfVersion2().MarshalMsg(nil))(t)
		Must(0, l.Apply(batch))(t)
		Must(l.Snapshot().WriteTo(&snapshot))(t)
		Must(0, errors.Join(os.WriteFile(batchFixture, batch, 0o600), os.WriteFile(snapshotFixture, snapshot.Bytes(), 0o600)))(t)
	}
	var applied, restored sharedLedger
	Must(0, errors.Join(applied.Apply(Must(os.ReadFile(batchFixture))(t)), restored.Restore(bytes.NewReader(Must(os.ReadFile(snapshotFixture))(t)))))(t)
	for source, l := range map[string]*sharedLedger{"log": &applied, "snapshot": &restored} {
		saved := l.copy()
		if len(saved.jobs) != 1 || saved.jobs[0].Spec.Retain != time.Hour || saved.retries[2] != 3 ||
			!l.hasForgotten(1) || l.hasForgotten(2) || l.hasForgottenArchive(1, "kept") || !l.hasForgottenArchive(2, "gone") {
			t.Errorf("from the %s: %+v", source, saved)
		}
	}
}
