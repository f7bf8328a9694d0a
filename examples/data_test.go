package examples_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/harrier-sched/harrier"
)

func startLocal(funcs ...harrier.Handler) (*harrier.Client, func()) {
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Workers: 2, Funcs: funcs})
	check(err)
	return local.Client(), func() { check(local.Close()) }
}

func Example_files() {
	client, stop := startLocal()
	defer stop()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "names.txt"), []byte("hawk\neagle\n"), 0o600))

	job, err := client.Submit(ctx, harrier.JobSpec{SendFrom: dir, Tasks: []harrier.TaskSpec{{
		Command: []string{"sort", "-o", "sorted.txt", "names.txt"},
		Send:    []string{"names.txt"},
		Return:  []string{"sorted.txt"},
	}}})
	check(err)
	results, err := job.Wait(ctx)
	check(err)
	check(job.Fetch(ctx, dir))

	sorted, err := os.ReadFile(filepath.Join(dir, "sorted.txt"))
	fmt.Printf("%s %q %v\n", results[0].State, sorted, err)
	// Output: succeeded "eagle\nhawk\n" <nil>
}

var repeat = harrier.Define("repeat", func(ctx context.Context, word string) (harrier.Ref, error) {
	w, err := harrier.CreateValue(ctx, "text")
	if err != nil {
		return harrier.Ref{}, err
	}
	_, err = io.WriteString(w, strings.Repeat(word, 1000))
	return w.Ref(), errors.Join(err, w.Close())
})

var measure = harrier.Define("measure", func(ctx context.Context, text harrier.Ref) (int64, error) {
	r, err := harrier.OpenValue(ctx, text)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return io.Copy(io.Discard, r)
})

func Example_values() {
	client, stop := startLocal(repeat, measure)
	defer stop()

	job, err := client.Open(ctx, harrier.JobSpec{})
	check(err)
	defer job.Close()

	task, err := repeat.Task("hawk")
	check(err)
	_, err = job.Add(ctx, task)
	check(err)
	results, err := job.Wait(ctx)
	check(err)
	text, err := repeat.Value(results[0])
	check(err)

	task, err = measure.Task(text) // This finds the Ref, and lists it in task.Needs.
	check(err)
	_, err = job.Add(ctx, task)
	check(err)
	results, err = job.Wait(ctx)
	check(err)

	fmt.Println(measure.Value(results[0]))
	// Output: 4000 <nil>
}

func Example_valuesInAGraph() {
	client, stop := startLocal(repeat, measure)
	defer stop()

	first, err := repeat.Task("eagle")
	check(err)
	first.ID = "first"
	second, err := measure.Task(harrier.RefTo("first", "text"))
	check(err)
	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{first, second}})

	check(err)
	results, err := job.Wait(ctx)
	check(err)
	fmt.Println(measure.Value(results[1]))
	// Output: 5000 <nil>
}

func Example_openJob() {
	links := map[string][]string{"/": {"/a", "/b"}, "/a": {"/a/1"}}

	var visit *harrier.Func[string, string]
	visit = harrier.Define("visit", func(ctx context.Context, page string) (string, error) {
		for _, link := range links[page] {
			task, err := visit.Task(link)
			if err == nil {
				err = harrier.AddTasks(ctx, task)
			}
			if err != nil {
				return "", err
			}
		}
		return page, nil
	})

	client, stop := startLocal(visit)
	defer stop()

	home, err := visit.Task("/")
	check(err)
	job, err := client.Open(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{home}})
	check(err)
	defer job.Close()
	job.Seal() // The job ends once it runs out of work.
	for result, err := range job.Results(ctx) {
		check(err)
		fmt.Println(visit.Value(result))
	}
	// Unordered output:
	// / <nil>
	// /a <nil>
	// /b <nil>
	// /a/1 <nil>
}
