package harrier_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier"
)

// large is too large to travel in a manifest.
var large = strings.Repeat("harrier\n", 1000)

func folderOf(t *testing.T, texts map[string]string) string {
	dir := t.TempDir()
	for name, text := range texts {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	return dir
}

func expectFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if entries := must(os.ReadDir(dir)); len(entries) != len(want) {
		t.Errorf("got %v; want %d files", entries, len(want))
	}
	for name, text := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != text {
			t.Errorf("%s: got %.40q, %v; want %.40q", name, got, err, text)
		}
	}
}

// shout is the function "shout", which writes NAME.out from the file NAME.
var shout = harrier.Define("shout", func(ctx context.Context, name string) (int, error) {
	path := filepath.Join(harrier.TaskInfo(ctx).Dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return len(data), os.WriteFile(path+".out", bytes.ToUpper(data), 0o600)
})

func shouting(name string) harrier.TaskSpec {
	task := must(shout.Task(name))
	task.Send, task.Return = []string{name}, []string{name + ".out"}
	return task
}

func TestFilesGoThroughAGraphAndAreFetched(t *testing.T) {
	ctx, first := bounded(t), shouting("a")
	first.ID = "first"
	j := submit(t, startLocal(t, 2, 1, shout), harrier.JobSpec{
		SendFrom: folderOf(t, map[string]string{"a": large, "count.sh": "#!/bin/sh\ngrep -c HARRIER a.out >count"}), Send: []string{"count.sh"},
		Tasks: []harrier.TaskSpec{first, {Command: []string{"./count.sh"}, After: []string{"first"}, Return: []string{"count"}}, {Command: []string{"false"}}},
	})
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded, harrier.Succeeded, harrier.Failed)
	all, one := t.TempDir(), filepath.Join(t.TempDir(), "new")
	check(t, j.Fetch(ctx, all))
	expectFiles(t, all, map[string]string{"a.out": strings.ToUpper(large), "count": "1000\n"})
	check(t, j.Fetch(ctx, one, 1))
	expectFiles(t, one, map[string]string{"count": "1000\n"})
	expectError(t, j.Fetch(ctx, one, 2), harrier.ErrNotFound, "failed")
	expectError(t, j.Fetch(ctx, one, 3), harrier.ErrNotFound, "3")
}

func TestFilesAreWrittenBeforeTheirResultIsYielded(t *testing.T) {
	c, out := startLocal(t, 1, 2, shout), t.TempDir()
	spec := harrier.JobSpec{SendFrom: folderOf(t, map[string]string{"a": large, "b": "b"}), Send: []string{"."}, Return: []string{"*.out"}, ReturnTo: out}
	names, clashes := []string{"a", "b", "b"}, 0
	for r, err := range harrier.Map(bounded(t), c, shout, names, harrier.WithJob(spec)) {
		check(t, err)
		if r.Err != nil && strings.Contains(r.Err.Error(), "b.out was also returned by task") {
			clashes++
		} else if info, err := os.Stat(filepath.Join(out, names[r.Index]+".out")); err != nil || info.Size() != int64(r.Value) {
			t.Errorf("got %+v, and the file %v, %v", r, info, err)
		}
	}
	if clashes != 1 {
		t.Errorf("%d tasks failed for a file that two returned", clashes)
	}
}

func TestMistakesAboutFilesAreRefused(t *testing.T) {
	ctx, c, dir := bounded(t), startLocal(t, 1, 1), folderOf(t, map[string]string{"a": "a"})
	for want, spec := range map[string]harrier.JobSpec{
		"job: send: ":            {Send: []string{"absent"}},
		"job: tasks[0].send: ":   {Tasks: []harrier.TaskSpec{{Func: "noop", Send: []string{"../a"}}}},
		"job: return: ":          {Return: []string{"../a"}},
		"job: tasks[0].return: ": {Tasks: []harrier.TaskSpec{{Func: "noop", Return: []string{"/a"}}}},
		"job: ReturnTo: ":        {ReturnTo: filepath.Join(dir, "a")},
	} {
		spec.SendFrom, spec.Tasks = dir, append(spec.Tasks, harrier.TaskSpec{Func: "noop"})
		_, err := c.Submit(ctx, spec)
		expectError(t, err, harrier.ErrInvalid, want)
	}
	for _, err := range harrier.Map(ctx, c, shout, []string{"a"}, harrier.WithJob(harrier.JobSpec{Return: []string{"a"}})) {
		expectError(t, err, harrier.ErrInvalid, "ReturnTo")
	}
}

func TestFilesOfADurableJob(t *testing.T) {
	ctx := bounded(t)
	s := must(harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, Central: true, DataDir: t.TempDir()}))
	t.Cleanup(func() { _ = s.Shutdown(ended()) })
	startWorker(t, s, harrier.WorkerConfig{Slots: 1, Funcs: append(sees(noise(5000)), shout)})
	c := must(harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{startScheduler(t, s.Addr()).Addr()}, Token: testToken}))
	defer c.Close()
	j := submit(t, c, harrier.JobSpec{
		Durable: true, WaitForWorkers: true, Shared: noise(5000), SendFrom: folderOf(t, map[string]string{"a": large}),
		Tasks: []harrier.TaskSpec{shouting("a"), {Func: "sees"}},
	})
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded, harrier.Succeeded)
	out := t.TempDir()
	check(t, c.Job(j.ID()).Fetch(ctx, out))
	expectFiles(t, out, map[string]string{"a.out": strings.ToUpper(large)})
}

func TestFilesFollowAJobThatMoves(t *testing.T) {
	ctx := bounded(t)
	c, first := withFailover(t, append(sees(noise(5000)), shout)...)
	out := t.TempDir()
	j := open(t, c, harrier.JobSpec{
		SendFrom: folderOf(t, map[string]string{"a": large + "a", "b": large + "b", "c": large + "c"}), ReturnTo: out, Shared: noise(5000),
		Tasks: []harrier.TaskSpec{shouting("a")},
	})
	// Its result has come, but its file is lost with the scheduler.
	eventually(t, "the first task has ended", func() bool { return must(j.Status(ctx)).Counts.Succeeded == 1 })
	_ = first.Shutdown(ended())
	must(j.Add(ctx, shouting("b"), harrier.TaskSpec{Func: "sees"}))
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded, harrier.Succeeded, harrier.Succeeded)
	must(j.Add(ctx, shouting("c")))
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded)
	loud := strings.ToUpper(large)
	expectFiles(t, out, map[string]string{"a.out": loud + "A", "b.out": loud + "B", "c.out": loud + "C"})
}

func TestGraphThatMovesKeepsTheFilesOfItsEndedTasks(t *testing.T) {
	g, parent := newGate(t, true), shouting("a")
	c, first := withFailover(t, shout, g)
	parent.ID = "parent"
	child := must(shout.Task("a.out"))
	child.After = []string{"parent", "gate"}
	j := submit(t, c, harrier.JobSpec{
		SendFrom: folderOf(t, map[string]string{"a": large}), Tasks: []harrier.TaskSpec{parent, {ID: "gate", Func: "gate"}, child},
	})
	for r, err := range j.Results(bounded(t)) {
		check(t, errors.Join(err, r.Err()))
		if r.ID == "parent" {
			_ = first.Shutdown(ended())
			g.open()
		}
	}
}

func TestFilesOfAnOpenJobAreFetchedWhileItRuns(t *testing.T) {
	ctx, out := bounded(t), t.TempDir()
	j := open(t, startLocal(t, 1, 1, shout), harrier.JobSpec{SendFrom: folderOf(t, map[string]string{"a": large})})
	must(j.Add(ctx, shouting("a")))
	must(j.Wait(ctx))
	check(t, j.Fetch(ctx, out))
	expectFiles(t, out, map[string]string{"a.out": strings.ToUpper(large)})
}

func TestALaterTaskOfAGraphUpdatesAFile(t *testing.T) {
	step := func(id string, after ...string) harrier.TaskSpec {
		return harrier.TaskSpec{ID: id, After: after, Command: []string{"sh", "-c", "echo " + id + " >>state"}, Return: []string{"state"}}
	}
	ctx, out := bounded(t), t.TempDir()
	j := submit(t, startLocal(t, 1, 2), harrier.JobSpec{ReturnTo: out, Tasks: []harrier.TaskSpec{step("c", "b"), step("b", "a"), step("a")}})
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded, harrier.Succeeded, harrier.Succeeded)
	want := map[string]string{"state": "a\nb\nc\n"}
	expectFiles(t, out, want)
	for _, indexes := range [][]int{nil, {0, 1, 2}, {2, 1, 0, 2}} {
		dir := t.TempDir()
		check(t, j.Fetch(ctx, dir, indexes...))
		expectFiles(t, dir, want)
	}
}
