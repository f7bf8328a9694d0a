package harrier_test

import (
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestSmallJobThatWasReadStillAnswersEveryQuestion(t *testing.T) {
	c := startLocal(t, 1, 1)
	j := submit(t, c, harrier.JobSpec{Name: "Tiny one", Tenant: "team", Tasks: []harrier.TaskSpec{{ID: "a", Func: "echo", Input: []byte("hello")}}})
	first := must(j.Wait(bounded(t)))
	other := submit(t, c, calls("noop", 1))
	must(other.Wait(bounded(t)))

	if again := must(c.Job(j.ID()).Wait(bounded(t))); !reflect.DeepEqual(again, first) || string(again[0].Output) != "hello" {
		t.Errorf("read %+v, and then %+v", first, again)
	}
	check(t, j.Cancel(bounded(t)))
	status := must(j.Status(bounded(t)))
	if status.State != harrier.Succeeded || status.Name != "Tiny one" || status.Tenant != "team" || status.Counts.Succeeded != 1 || status.Elapsed <= 0 {
		t.Errorf("got %+v", status)
	}
	for _, listing := range []struct {
		filter harrier.JobFilter
		want   []string
	}{
		{harrier.JobFilter{}, []string{other.ID(), j.ID()}},
		{harrier.JobFilter{Name: "tiny"}, []string{j.ID()}},
		{harrier.JobFilter{Tenant: "default", States: []harrier.State{harrier.Succeeded}}, []string{other.ID()}},
		{harrier.JobFilter{Failures: true}, nil},
	} {
		var got []string
		for listed, err := range c.Jobs(bounded(t), listing.filter) {
			check(t, err)
			got = append(got, listed.ID)
		}
		if !slices.Equal(got, listing.want) {
			t.Errorf("%+v lists %v; want %v", listing.filter, got, listing.want)
		}
	}
}

// A request that waits to share a write must go even if those that it waits for send nothing more.
func TestCallersThatShareWritesEachGetTheirOwnAnswer(t *testing.T) {
	s := startScheduler(t)
	startWorker(t, s, harrier.WorkerConfig{Slots: 4})
	remote := must(harrier.Dial(bounded(t), harrier.ClientConfig{Addrs: []string{s.Addr()}, Token: testToken}))
	defer remote.Close()
	for _, c := range []*harrier.Client{remote, s.Client()} {
		var callers sync.WaitGroup
		for caller := range 64 {
			callers.Go(func() {
				for call := range caller {
					input := strconv.Itoa(caller*100 + call)
					if got := runJob(t, c, harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "echo", Input: []byte(input)}}}); string(got[0].Output) != input {
						t.Errorf("sent %s, and got %+v", input, got)
					}
				}
			})
		}
		callers.Wait()
	}
}
