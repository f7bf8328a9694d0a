package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// typed runs a script in bash, where harrier is on the path, and expects its output. Errors are part of that.
func (u *user) typed(script, want string) {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), "bash", "-ec", "exec 2>&1; "+script)
	cmd.Dir, cmd.Env = u.home, u.with("LC_ALL=C", "PATH="+programs+string(filepath.ListSeparator)+os.Getenv("PATH")).env
	if got := u.finish(cmd); got.status != 0 || strings.TrimSpace(got.stdout) != strings.TrimSpace(want) {
		u.Errorf("%s\ngot status %d and\n%s\nwant\n%s", script, got.status, got.stdout, want)
	}
}

func TestRunSendsAndReturnsFiles(t *testing.T) {
	everywhere(t, func(u *user) {
		u.needLinuxWith("bash")
		u.typed(`mkdir -p in tree/empty
			printf '#!/bin/sh\ngzip -n <"$1" >"$1.gz"\n' >convert.sh; chmod +x convert.sh
			for name in 'a b' '[a]' '*' a 'back\slash' $'caf\351' $'new\nline' {}; do (echo "$name"; seq 3000) >"in/$name"; done
			harrier run --send convert.sh --send {} --return {}.gz -- ./convert.sh ::: in/*
			for file in in/*.gz; do gzip -d <"$file" | cmp - "${file%.gz}"; echo -n .; done`, "........")
		u.typed(`cp convert.sh tree; ln -s convert.sh tree/link; ln -s tree alias
			harrier run --send alias/ --return copy --shell 'ls; cp -a alias copy; echo spoilt >alias/convert.sh # {}' ::: 1
			harrier run --send alias --shell 'head -1 alias/link # {}' ::: 1
			diff -r --no-dereference tree copy; test -x copy/convert.sh`, "alias\n#!/bin/sh")
		u.typed(`echo 1 >x.c; echo 2 >x.h; harrier run -k --send '{.}.*' --return {.}.o --shell 'echo {}; cat {.}.? >{.}.o' ::: "$PWD/x.c"; cat x.o`, "./x.c\n1\n2")
		u.typed(`harrier run -k -N2 --send {} --return {}.n --shell 'for f in {}; do wc -l <$f >$f.n; done' ::: x.c x.h x.o; cat x.?.n`, "1\n1\n2")
	})
}

func TestRunNamesEachProblemWithAFile(t *testing.T) {
	everywhere(t, func(u *user) {
		u.needLinuxWith("bash")
		u.typed(`echo 1 >a; echo 2 >c; mkdir c.out; ln -s /usr far
			run() { harrier run -k --joblog log "$@" --send {} --return {}.out -- cp {} {}.out ::: a b c far/bin/env || echo status $?; }
			run; echo 3 >b; rmdir c.out; run --resume-failed; cat ?.out`, `
harrier: input "b": --send: b: no such file or directory
harrier: input "c": c.out: a folder is in its place; move that away
harrier: input "far/bin/env": --return: far is a link to /usr, and returned files follow only relative links to folders within the target; return them to another path
status 1
harrier: input "far/bin/env": --return: far is a link to /usr, and returned files follow only relative links to folders within the target; return them to another path
status 1
1
3
2`)
		u.expectIn(u.harrier(1, "run", "--return", "same", "--shell", "echo {} >same", ":::", "1", "2").stderr, "same was also returned by input")
		u.expectIn(u.harrier(1, "run", "--return", "{}.gz", "--", "touch", ":::", "x").stderr, "made no x.gz; its folder has x")
		u.expectIn(u.harrier(1, "run", "--send", "{}", "--", "cat", ":::", "../x").stderr, "../x is outside")
		for args, want := range map[string]string{
			"--send nothing -- echo ::: 1":           "nothing: no such file",
			"--send a b -- echo ::: 1":               "one path each",
			"--return /tmp/x -- echo ::: 1":          "outside",
			"--return {}.x -- echo ::: 1 ::: 2":      "{1}",
			"--send ~/a -- cat ~/a ::: 1":            "as ./a",
			"--joblog log --resume -- cp {} {}.out ": "another command",
		} {
			u.expectIn(u.harrier(2, strings.Fields("run "+strings.ReplaceAll(args, "~", u.home))...).stderr, want)
		}
	})
}

func TestRunResumesAfterAnInterruptOrAFullDisk(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash")
	scheduler, _ := u.smallCluster("2")
	u = scheduler.asked()
	line := u.newLifeline()
	u.save("go.sh", `[ $1 != 2 -o -e "$2" ] || { exec 3>"$3"; echo >&3; sleep 600; }; seq $(($1 * $1 * $1 * 5000)) >$1.out`)
	args := []string{"run", "-j", "1", "--joblog", "log", "--resume", "--send", "go.sh", "--return", "{}.out", "--", "sh", "go.sh", "{}", u.home + "/open", line.path, ":::", "1", "2", "3"}
	run := u.start(u.command("harrier", args...))
	line.awaitUp()
	if status := run.signal(syscall.SIGINT).status(); status != 130 {
		t.Errorf("got status %d", status)
	}
	u.save("open", "")
	// A limit on the size of files stands in for the disk.
	u.typed(`(ulimit -f 500; harrier `+strings.Join(args, " ")+`) || echo status $?; ls -A | grep -e 3.out -e partial || true`,
		"harrier: input \"3\": cannot write 3.out: file too large; --resume goes on from here\nstatus 1")
	u.harrier(0, args...)
	u.typed(`grep -c succeeded log; tail -qn 1 ?.out`, "3\n5000\n40000\n135000")
}

func TestRunPassesMoreThroughAStoreThanThatHolds(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--store-size", "2MiB")
	u.daemon("worker", "--join", scheduler.addr)
	scheduler.awaitWorkers(1)
	for _, size := range []string{"70000", "500000"} {
		scheduler.asked().typed(`rm -rf in; mkdir in; head -c 5000000 /dev/urandom | split -b `+size+` - in/
			harrier run --addr `+scheduler.addr+` --send {} --return {}.o --shell 'tr a b <{} >{}.o' ::: in/??
			cat in/??.o | wc -c | tr -d ' '`, "5000000")
	}
}

func TestAJobFileSendsAndFetchWrites(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash")
	scheduler, _ := u.smallCluster("2")
	u = scheduler.asked()
	u.typed(`mkdir -p project/data; seq 3 >project/data/2024; echo 'wc -l <$1 >$2' >project/count.sh`, "")
	u.save("project/job.yaml", `
send: [count.sh]
tasks:
  - {id: count, command: [sh, count.sh, data/2024, 007], send: [data/*], return: [007]}
  - {id: report, command: [sh, -c, 'mkdir out; sed s/^/lines:/ 007 >out/report'], after: [count], return: [out]}
`)
	u.typed(`id=$(harrier submit project/job.yaml); harrier wait $id >/dev/null
		harrier fetch $id --dir all; harrier fetch $id --task report; cat all/007 all/out/report out/report
		harrier fetch $id --task count --json
		harrier submit --wait project/job.yaml &>/dev/null; cat project/out/report`, `
Wrote 2 files (10 B) from 2 tasks in all.
Wrote 1 file (8 B) from 1 task in this folder.
3
lines:3
lines:3
{"index":0,"id":"count","files":[{"path":"007","kind":"file","size":2}]}
lines:3`)

	u.typed("mkdir steps", "")
	u.save("steps/job.yaml", `
tasks:
  - {id: a, command: [sh, -c, 'echo 1 >state'], return: [state]}
  - {id: b, command: [sh, -c, 'echo 2 >>state'], after: [a], return: [state]}
  - {id: c, command: [sh, -c, 'echo 3 >>state'], after: [b], return: [state]}
`)
	u.typed(`id=$(harrier submit --wait steps/job.yaml 2>/dev/null); harrier fetch $id 2>/dev/null; cat steps/state state`, "1\n2\n3\n1\n2\n3")

	id := strings.TrimSpace(u.harrier(0, "submit", "--send", "{}", "--return", "{/}.copy", "--", "cp", "{}", "{/}.copy", ":::", "project/007", "all/007", "project/data").stdout)
	u.harrier(1, "wait", id)
	u.expectIn(u.harrier(1, "fetch", id).stderr, "007.copy was also returned by task", "1 task did not succeed", "Wrote 1 file")
	u.expectIn(u.harrier(1, "fetch", id, "--task", "project/data").stderr, "state is failed")
	u.expectIn(u.harrier(2, "fetch", id, "--dir", "007.copy").stderr, "not a folder")
	u.expectIn(u.harrier(2, "submit", "--send", "{}", "--", "cat", ":::", "007.copy", "gone").stderr, `input 2, "gone"`)
	u.typed(`rm project/data/2024; harrier submit project/job.yaml || true`,
		"harrier: project/job.yaml: line 4: tasks[0].send: nothing matches data/* (paths start from project, where the job's file is)")
}
