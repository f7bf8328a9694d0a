package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

// open makes a request, and leaves the answer unread.
func (d *daemon) open(token, method, path, body string) *http.Response {
	request := must(http.NewRequest(method, "http://"+d.addr+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	answer := must(web.Do(request))
	d.user.Cleanup(func() { answer.Body.Close() })
	return answer
}

func TestMemoryComesBackAfterAMillionTasks(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil || testing.Short() {
		t.Skip("it needs ps, and takes seconds")
	}
	t.Parallel()
	// The results of jobs that were read may be retained in 64 MiB.
	const million, schedulerMiB, workerMiB = 1_000_000, 64 + 16, 16
	for _, size := range []int{million, 100} {
		t.Run(fmt.Sprint("in jobs of ", size), func(t *testing.T) {
			u := newUser(t)
			scheduler, worker := u.smallCluster("4")
			level := map[*daemon]int{scheduler: scheduler.residentMiB() + schedulerMiB, worker: worker.residentMiB() + workerMiB}
			client, spec := scheduler.client(), harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "noop"}}, size)}
			done := 0
			for range million / size {
				for r, err := range must(client.Submit(t.Context(), spec)).Results(t.Context()) {
					if done++; err != nil || r.State != harrier.Succeeded || r.Attempt != 1 {
						t.Fatalf("got %+v, %v", r, err)
					}
				}
			}
			if done != million {
				t.Fatalf("%d results", done)
			}
			for d, most := range level {
				u.until(fmt.Sprintf("%s is back within %d MiB", d.Path, most), func() bool { return d.residentMiB() <= most })
			}
			u.expectNoWarning(scheduler, worker)
		})
	}
}

func TestEndedJobsKeepNoneOfTheirInputs(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil || testing.Short() {
		t.Skip("it needs ps, and takes seconds")
	}
	u := newUser(t)
	scheduler, _ := u.smallCluster("2")
	level, client := scheduler.residentMiB()+32, scheduler.client()
	spec := harrier.JobSpec{Tasks: slices.Repeat([]harrier.TaskSpec{{Func: "noop", Input: make([]byte, 256<<10)}}, 2)}
	for range 200 {
		must(must(client.Submit(t.Context(), spec)).Wait(t.Context()))
	}
	u.until(fmt.Sprintf("the scheduler is back within %d MiB", level), func() bool { return scheduler.residentMiB() <= level })
}

// stalledReader has stopped reading a job whose output is more than a scheduler would hold in memory.
type stalledReader struct {
	*user
	scheduler *daemon
	job       string
	answer    *http.Response
	block     string
}

const stalledTasks = 200

func newStalledReader(t *testing.T) *stalledReader {
	if testing.Short() {
		t.Skip("it moves 200 MiB")
	}
	s := &stalledReader{user: newUser(t), block: strings.Repeat("0123456789abcdef", 1<<16)}
	s.save("block", s.block)
	s.scheduler, _ = s.smallCluster("2")
	s.job = s.scheduler.submit(jobOf(slices.Repeat([][]string{{"cat", "block"}}, stalledTasks)...))
	s.answer = s.scheduler.open(s.token(), "GET", s.job+"/results", "")
	s.scheduler.awaitJob(s.job, "ends with nobody reading", func(j jobStatus) bool { return j.State == "succeeded" })
	return s
}

// read takes up to so many results from a stream.
func (s *stalledReader) read(stream io.Reader, most int) (results []result) {
	s.Helper()
	for lines := bufio.NewReader(stream); len(results) < most; {
		line := must(lines.ReadString('\n'))
		if strings.HasPrefix(line, `{"end":`) {
			break
		}
		before, after, whole := strings.Cut(line, s.block)
		if !whole {
			s.Fatalf("after %d results came %.300s", len(results), line)
		}
		results = append(results, parsed[result](before+after))
	}
	return results
}

func TestHTTPReaderThatStallsHoldsNoJobUp(t *testing.T) {
	s := newStalledReader(t)
	everySlot := meeting(t.TempDir(), 2)
	s.expectOneSuccessEach(s.scheduler.wait(jobOf(everySlot, everySlot)).Results, 2)
	s.expectOneSuccessEach(s.read(s.answer.Body, stalledTasks+1), stalledTasks)
}

func TestOverloadRefusesNewJobsAndFinishesTheAccepted(t *testing.T) {
	const capacity = 20
	u := newUser(t)
	scheduler, _ := u.with("HARRIER_SCHEDULER_MAX_JOBS=" + strconv.Itoa(capacity)).smallCluster("2")
	token, client := u.token(), scheduler.client()

	var accepted []string
	for range 10 * capacity {
		answer := scheduler.open(token, "POST", "/v1/jobs", shells(1, untilFile("go")))
		text := string(must(io.ReadAll(answer.Body)))
		switch pause, _ := strconv.Atoi(answer.Header.Get("Retry-After")); {
		case answer.StatusCode == 202:
			accepted = append(accepted, answer.Header.Get("Location"))
		case answer.StatusCode != 429 || pause < 1 || !strings.Contains(text, `"overloaded"`):
			t.Fatalf("got %s %v %s", answer.Status, answer.Header, text)
		}
	}
	if len(accepted) != capacity {
		t.Fatalf("%d jobs were accepted, not %d", len(accepted), capacity)
	}

	// No job can end yet, so the Go client waits for as long as it is allowed to.
	noop := harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "noop"}}}
	waited := make(chan error, 1)
	go func() {
		j, err := client.Submit(t.Context(), noop)
		if err == nil {
			_, err = j.Wait(t.Context())
		}
		waited <- err
	}()
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := client.Submit(brief, noop); !errors.Is(err, context.DeadlineExceeded) || len(waited) > 0 {
		t.Fatalf("submitting to a full scheduler did not wait: %v", err)
	}

	u.save("go", "")
	if err := <-waited; err != nil {
		t.Errorf("the job that waited for room: %v", err)
	}
	for _, job := range accepted {
		u.expectOneSuccessEach(scheduler.results(job), 1)
	}
}

func TestHTTPReaderThatStallsResumesOnANewConnection(t *testing.T) {
	const had = 2
	s := newStalledReader(t)
	results := s.read(s.answer.Body, had)
	s.answer.Body.Close() // with more results on their way
	rest := s.scheduler.open(s.token(), "GET", fmt.Sprint(s.job, "/results?after=", had), "")
	s.expectOneSuccessEach(append(results, s.read(rest.Body, stalledTasks)...), stalledTasks)
}
