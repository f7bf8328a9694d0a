package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/internal/job"
)

func giving(results ...job.Result) *fakeJob {
	return &fakeJob{work: func(index int, _ *job.Command) job.Result { return results[index] }}
}

// chunking sends the text as the stdout of each task, in pieces that end within characters.
func chunking(text string) *fakeJob {
	j := &fakeJob{}
	j.work = func(index int, _ *job.Command) job.Result {
		for piece := range slices.Chunk([]byte(text), 50_001) {
			j.onOutput(index, 1, job.Stdout, piece)
		}
		return chunked(1)
	}
	return j
}

func TestStreamsStayApartAndFailuresGetALine(t *testing.T) {
	missing := job.Result{State: job.Failed, Attempt: 2, Fault: &job.Fault{Message: "cannot start a\nb"}}
	got := runWith(t, giving(succeeded("out", "err\n"), failed("1\n2\n", "oops"), missing), "", "--tag", "x", ":::", "a", "b", "c\n")
	expect(t, got, outcome{
		stdout: "a\toutb\t1\nb\t2\n",
		stderr: "a\terr\nb\toops\nharrier: input \"b\": exit status 3\nharrier: input \"c\\n\": \"cannot start a\\nb\" (attempt 2)\n",
		err:    ErrTasksFailed,
	})
}

func TestOnlyTheLastAttemptIsPrinted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "x", ":::", "a", "b")
		l.onOutput(0, 1, job.Stderr, []byte("lost"))
		l.onOutput(1, 1, job.Stdout, []byte("retried"))
		l.onOutput(0, 2, job.Stdout, []byte("one "))
		l.onOutput(0, 1, job.Stdout, []byte("late"))
		l.onOutput(0, 2, job.Stderr, []byte("three "))
		l.onOutput(0, 2, job.Stdout, []byte("two "))
		l.end(0, chunked(2))
		l.end(1, succeeded("inline", ""))
		expect(t, <-l.done, nil)
		expect(t, l.screen.String(), "one two three inline")
	})
}

func TestOutputThatTheWorkerCutIsMarked(t *testing.T) {
	cut := chunked(1)
	cut.Process.ChunksCut = true
	expect(t, strings.Contains(runWith(t, giving(cut), "a\n", "--json", "x").stdout, `"truncated":true`), true)
	cut.State, cut.Fault = job.TimedOut, &job.Fault{Code: job.FaultTimeout, Message: "timed out"}
	expect(t, runWith(t, giving(cut), "a\n", "x").stderr, "harrier: input \"a\": timed out; the end of its output is lost\n")
}

func TestATaskWhoseOutputIsNotWholeIsNotDone(t *testing.T) {
	cutChunks, cutInline := chunked(1), succeeded("start", "")
	cutChunks.Process.ChunksCut, cutInline.Process.Truncated = true, true
	for _, c := range []struct {
		result  job.Result
		attempt int // that sends a chunk
	}{{cutChunks, 1}, {cutInline, 1}, {chunked(2), 1}} {
		j, log := &fakeJob{}, writeFile(t, "")
		j.work = func(index int, _ *job.Command) job.Result {
			j.onOutput(index, c.attempt, job.Stdout, []byte("start"))
			return c.result
		}
		got := runWith(t, j, "a\n", "--joblog", log, "x")
		expect(t, got.err, ErrTasksFailed)
		expect(t, strings.Contains(got.stderr, "output is lost"), true)
		expectInputs(t, resume(t, "--resume-failed", log, "a"), "a")
	}
}

func TestLargeOutputIsWholeAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	text := strings.Repeat("é\"\\\x01€\n", 100_000)
	expect(t, runWith(t, chunking(text), "a\nb\n", "x") == outcome{stdout: text + text}, true)
	tagged := strings.Repeat("a\té\"\\\x01€\n", 100_000)
	expect(t, runWith(t, chunking(text), "a\n", "--tag", "x") == outcome{stdout: tagged}, true)

	for _, text := range []string{text, text + "\xc3"} {
		var got struct {
			Stdout    string
			Twin      []byte `json:"stdout_base64"`
			Truncated bool
		}
		expect(t, json.Unmarshal([]byte(runWith(t, chunking(text), "a\n", "--json", "x").stdout), &got), nil)
		expect(t, got.Stdout+string(got.Twin) == text && !got.Truncated, true)
		expect(t, got.Twin != nil, strings.HasSuffix(text, "\xc3"))
	}
	left, err := os.ReadDir(dir)
	expect(t, err, nil)
	expect(t, len(left), 0)
}

func TestOutputThatCannotBeKeptEndsTheRun(t *testing.T) {
	log := writeFile(t, "")
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	got := runWith(t, chunking(strings.Repeat("x", 2*outputMemory)), "a\n", "--joblog", log, "x")
	expect(t, errors.Is(got.err, fs.ErrNotExist), true)
	expect(t, len(got.stdout), 0)
	expect(t, readFile(t, log), headingV3+"x\n")
}

func TestSpoolReturnsWhatItWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const room = 100_000
		s := &spool{inMemory: spoolMemory - room}
		defer s.close()
		var outputs [3][2]output
		var want [3][]byte
		for step := range 20 {
			i, size := rapid.IntRange(0, 2).Draw(t, "task"), rapid.IntRange(0, 2*blockSize).Draw(t, "size")
			data := bytes.Repeat([]byte{byte(step)}, size)
			want[i] = append(want[i], data...)
			if err := s.add(&outputs[i][0], data); err != nil {
				t.Fatal(err)
			}
			if held := len(outputs[0][0].head) + len(outputs[1][0].head) + len(outputs[2][0].head); held > room {
				t.Fatalf("%d bytes are in memory", held)
			}
			if rapid.Bool().Draw(t, "print") {
				if got, err := io.ReadAll(s.reader(&outputs[i][0])); err != nil || !bytes.Equal(got, want[i]) {
					t.Fatalf("read %d bytes that differ from the %d given: %v", len(got), len(want[i]), err)
				}
				s.release(outputs[i][:])
				want[i] = nil
			}
		}
	})
}

func TestJSON(t *testing.T) {
	first := failed("a\n", "\xff")
	first.Queued, first.Ran, first.Boot = 200*time.Microsecond, 12500*time.Microsecond, 0x1f
	halted := job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultHalted, Message: "halted"}}
	got := runWith(t, giving(first, halted), "", "--json", "x", ":::", "é", "\xff")
	expect(t, got.stdout, `{"index":0,"input":"é","id":"","state":"failed","exit_code":3,"truncated":false,"output":null,`+
		`"error":"exit status 3","error_code":"exit_status","worker":"w1","boot_id":"1f","attempt":1,"queued_ms":0.2,"run_ms":12.5,"peak_memory":null,"cpu_ms":null,`+
		`"stdout":"a\n","stderr":null,"stderr_base64":"/w=="}`+"\n"+
		`{"index":1,"input":null,"input_base64":"/w==","id":"","state":"cancelled","exit_code":null,"truncated":false,"output":null,`+
		`"error":"halted","error_code":"halted","worker":"","boot_id":"","attempt":0,"queued_ms":0,"run_ms":0,"peak_memory":null,"cpu_ms":null,"stdout":"","stderr":""}`+"\n")
}
