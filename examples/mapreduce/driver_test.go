package main

import (
	"bufio"
	"bytes"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var whole = flag.Bool("whole", false, "count the words of all of GOROOT/src, not of one folder")

// goSources gives a folder, and its word count by the system's own tools.
func goSources(t *testing.T) (dir, counts string) {
	for _, tool := range []string{"go", "sh", "tr", "sort", "uniq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	dir = filepath.Join(strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))), "src")
	if !*whole {
		dir = filepath.Join(dir, "archive") // It has binary files, and some with no last newline.
	}
	text := bytes.NewBufferString("\n")
	check(t, filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text.Write(must(os.ReadFile(path)))
			text.WriteByte('\n') // cat would join one file's last word to the next one's first.
		}
		return err
	}))
	pipeline := exec.Command("sh", "-c", `tr -s '[:space:]' '\n' | sort | uniq -c`)
	pipeline.Stdin, pipeline.Env = text, append(os.Environ(), "LC_ALL=C")
	_, counts, _ = strings.Cut(string(must(pipeline.Output())), "\n") // The first line counts the leading newline.
	if counts == "" {
		t.Fatalf("no words in %s", dir)
	}
	return dir, counts
}

// expectCounts ignores the padding, which differs between one uniq and another.
func expectCounts(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if strings.TrimLeft(gotLines[i], " ") != strings.TrimLeft(wantLines[i], " ") {
			t.Fatalf("line %d: got %.80q, want %.80q", i+1, gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Fatalf("got %d lines, want %d", len(gotLines), len(wantLines))
	}
	t.Logf("all %d distinct words agree", len(gotLines)-1)
}

func TestWordCountEqualsTrSortUniq(t *testing.T) {
	dir, want := goSources(t)
	t.Run("undisturbed", func(t *testing.T) {
		got, messages, err := mapreduce(t, "wordcount", dir)
		if err != nil {
			t.Fatal(err, messages)
		}
		expectCounts(t, got, want)
	})

	for _, loss := range []struct {
		name   string
		strike func(t *testing.T, r *run[int64], victim *mapOutput, process *os.Process)
		cause  string
	}{
		{"killed", func(t *testing.T, _ *run[int64], _ *mapOutput, process *os.Process) {
			check(t, process.Signal(syscall.SIGKILL))
		}, ""}, // The news and the failed fetch race.
		{"killed and seen to leave", func(t *testing.T, r *run[int64], victim *mapOutput, process *os.Process) {
			check(t, process.Signal(syscall.SIGKILL))
			select {
			case <-r.cluster.life(victim.BootID).ctx.Done():
			case <-r.cluster.ctx.Done():
				t.Fatal("the worker never left")
			}
		}, "has left"},
		{"frozen", func(t *testing.T, _ *run[int64], _ *mapOutput, process *os.Process) {
			check(t, process.Signal(syscall.SIGSTOP))
		}, "has left"},
		{"alive without its output", func(t *testing.T, r *run[int64], victim *mapOutput, _ *os.Process) {
			check(t, r.cluster.shuffle.release(r.cluster.ctx, victim.Store, r.plan.Run))
		}, "a fetch failed"},
	} {
		t.Run(loss.name, func(t *testing.T) {
			c := must(startCluster(bounded(t), driverFlags{Workers: 3}))
			defer c.close()
			r := must(wordCount.newRun(c, must(listFiles([]string{dir}, "")), options{}))
			check(t, r.mapMissing(c.ctx))
			before := slices.Clone(r.outputs)
			victim := before[0]
			loss.strike(t, r, victim, c.children[victim.Worker])
			check(t, r.finish(c.ctx))

			var got strings.Builder
			check(t, writeCounts(&got, r.values))
			expectCounts(t, got.String(), want)
			recomputed := 0
			for i, runs := range r.mapRuns {
				recomputed += runs - 1
				if lost := before[i].BootID == victim.BootID; lost && runs != 2 || !lost && runs != 1 {
					t.Errorf("map %d, first on %s, ran %d times after the loss of %s", i, before[i].Worker, runs, victim.Worker)
				}
			}
			if !strings.Contains(r.lastLoss, loss.cause) {
				t.Errorf("recomputed because %s, want %q", r.lastLoss, loss.cause)
			}
			t.Logf("recomputed %d of %d maps", recomputed, len(before))
		})
	}
}

func TestAnotherWorkerJoins(t *testing.T) {
	t.Setenv(tokenVariable, "a-token-for-this-test-alone")
	var out strings.Builder
	driver := self(t, "wordcount", "--workers=0", save(t, "a b a"))
	driver.Stdout = &out
	messages := bufio.NewReader(must(driver.StderrPipe()))
	check(t, driver.Start())
	_, addr, _ := strings.Cut(must(messages.ReadString('\n')), "--join ")
	worker := self(t, "worker", "--join", strings.TrimSpace(addr))
	check(t, worker.Start())
	check(t, driver.Wait())
	expectCounts(t, out.String(), "2 a\n1 b\n")
	check(t, worker.Process.Signal(syscall.SIGTERM))
	check(t, worker.Wait())
}

func TestReducersPreferTheMainHolders(t *testing.T) {
	r := run[int64]{program: wordCount, outputs: []*mapOutput{
		{Worker: "a", Sizes: []int{60, 10, 50}}, {Worker: "b", Sizes: []int{70, 90, 90}}, {Worker: "a", Sizes: []int{60, 10, 50}},
	}}
	spec := must(r.reduceJob([]int{0, 1, 2}))
	for partition, want := range [][]string{{"a"}, {"b"}, {"a", "b"}} {
		if got := spec.Tasks[partition].Prefer; !slices.Equal(got, want) {
			t.Errorf("partition %d prefers %q, want %q", partition, got, want)
		}
	}
}

func TestStoreNeedsTheToken(t *testing.T) {
	s, teardown, err := openStore("127.0.0.1", "right")
	check(t, err)
	defer teardown()
	s.put("run", 0, [][]byte{[]byte("data")})
	if err := newShuffleClient("wrong").release(bounded(t), s.addr, "run"); err == nil {
		t.Error("released with the wrong token")
	}
	if _, err := newShuffleClient("wrong").do(bounded(t), "GET", s.addr+"/run/0/0"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
	if got := must(newShuffleClient("right").do(bounded(t), "GET", s.addr+"/run/0/0")); string(got) != "data" {
		t.Errorf("got %q", got)
	}
}
