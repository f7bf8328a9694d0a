package job

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tinylib/msgp/msgp"
)

func statusesAt(indexes ...int) (tasks []TaskStatus) {
	for _, index := range indexes {
		tasks = append(tasks, TaskStatus{Result: Result{Index: index}})
	}
	return tasks
}

func conversions(n int) (tasks []Task) {
	for i := range n {
		name := fmt.Sprint("photos/2031/img-", i/2) // neighbours share a run
		tasks = append(tasks, Task{Command: &Command{Args: []string{"convert", name + ".png", "-resize", "50%", "small/" + name + ".jpg"}}})
	}
	return tasks
}

func TestOutlineKnowsEveryCommandInLittleRoom(t *testing.T) {
	tasks := conversions(100_000)
	var built, stored Outline
	built.Add(0, tasks[:777])
	early := built
	built.Add(777, tasks[777:])
	encoded, _ := built.MarshalMsg(nil)
	if _, err := stored.UnmarshalMsg(encoded); err != nil {
		t.Fatal(err)
	}
	if perCommand := stored.Bytes / 50_000; perCommand > 20 || len(encoded) > stored.Bytes {
		t.Errorf("a command counts as %d bytes, and all take %d of %d", perCommand, len(encoded), stored.Bytes)
	}
	for _, c := range []struct {
		outline   *Outline
		end, step int
	}{{&stored, len(tasks), 1}, {&stored, len(tasks), 9973}, {&early, 777, 1}} {
		var page []TaskStatus
		for index := 0; index < c.end; index += c.step {
			page = append(page, statusesAt(index)...)
		}
		c.outline.Complete(page)
		for _, got := range page {
			if want := tasks[got.Result.Index].WhatRuns(); got.What != want {
				t.Fatalf("task %d runs %q; want %q", got.Result.Index, got.What, want)
			}
		}
	}
}

func TestOutlineOfFormat1(t *testing.T) {
	encoded := msgp.AppendArrayHeader(msgp.AppendArrayHeader(nil, 2), 3)
	for _, run := range []Run{{0, "noop"}, {5, "\x00ls\x00-l"}, {6, ""}} { // the last found no room
		encoded = msgp.AppendString(msgp.AppendInt(msgp.AppendArrayHeader(encoded, 2), run.First), run.What)
	}
	var o Outline
	if _, err := o.UnmarshalMsg(msgp.AppendInt(encoded, 1<<20)); err != nil {
		t.Fatal(err)
	}
	page := statusesAt(4, 5, 9)
	if o.Complete(page); page[0].What != "noop" || page[1].What != "\x00ls\x00-l" || page[2].What != "" {
		t.Errorf("got %+v", page)
	}
}

func FuzzPack(f *testing.F) {
	var o Outline
	o.Add(0, conversions(10))
	o.pack()
	f.Add(o.Packs[0].Data)
	f.Add([]byte("\xff\xff\xff\xff\x07"))
	f.Fuzz(func(t *testing.T, data []byte) {
		page := statusesAt(0, 3, 1000)
		if (&Outline{Packs: []Pack{{Data: data}}}).Complete(page); len(page[0].What) > 2*packBytes {
			t.Errorf("a command of %d bytes", len(page[0].What))
		}
	})
}

func TestOriginTracesThroughAChain(t *testing.T) {
	var none *Origin
	second := none.Next(4, []int{0, 7, 8, 9, 63, 5000})
	third := second.Next(6, []int{1, 3, 5})
	page := statusesAt(0, 1, 2)
	third.Trace(page)
	got := []int{*page[0].FirstIndex, *page[1].FirstIndex, *page[2].FirstIndex}
	if third.Of != 6 || third.First != 4 || !slices.Equal(got, []int{7, 9, 5000}) {
		t.Errorf("it is a retry of %d and first of %d, with the tasks %v", third.Of, third.First, got)
	}
}

func TestChangesReachTasksWithTheirOwnSettings(t *testing.T) {
	changes := Changes{Timeout: new(MaxDuration), Retries: new(0)}
	for name, amount := range map[string]string{Memory: "2KiB", "license": "0"} {
		if err := changes.SetResource(name, amount); err != nil {
			t.Fatal(err)
		}
	}
	before := Resources{{GPU, Whole}, {"license", 1}, {Memory, 1}}
	spec := Spec{Timeout: 1, Retries: 3, Resources: before}
	tasks := []Task{{}, {Overrides: &Overrides{Timeout: new(spec.Timeout), Retries: new(5), Resources: Resources{{CPU, 500}, {Memory, 7}}}}}
	changes.Apply(&spec, tasks)
	for i, want := range []string{"gpu=1, memory=2048", "cpu=0.5, memory=2048"} {
		if task := &tasks[i]; spec.TimeoutOf(task) != MaxDuration || spec.RetriesOf(task) != 0 || spec.ResourcesOf(task).String() != want {
			t.Errorf("task %d has %v, %d retries and %v", i, spec.TimeoutOf(task), spec.RetriesOf(task), spec.ResourcesOf(task))
		}
	}
	if before.Of(Memory) != 1 {
		t.Error("the first job's resources have changed")
	}
}
