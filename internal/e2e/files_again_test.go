package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/sweep"
)

func TestAPathIsRefusedToASecondTaskAcrossResume(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash")
	u.typed(`run() { harrier run --joblog log --resume-failed --return same --shell 'echo {} >same' ::: "$@" || echo status $?; cat same; }
		run 1; run 1 2; mv same kept; run 1 2; run 3`, `
1
harrier: input "2": same was also returned by input "1" in an earlier run; give each task's files names of their own
status 1
1
2
harrier: input "3": same was also returned by input "2" in an earlier run; give each task's files names of their own
status 1
2`)
}

func TestRetryWritesReturnedFiles(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash")
	scheduler, _ := u.smallCluster("2")
	u = scheduler.asked()
	u.typed(`id=$(harrier submit --wait --return {}.out --shell -- "test -e $PWD/{}.go && echo {} >{}.out" ::: a b 2>/dev/null) || true
		touch a.go; harrier retry --wait $id 2>&1 | grep Wrote; cat a.out
		touch b.go; harrier retry --wait $id --dir later --json | grep -c '"state":"succeeded"'; ls later`,
		"Wrote 1 file (2 B) from 1 task in this folder.\na\n1\nb.out")
	u.expectIn(u.harrier(2, "retry", "any", "--dir", "later").stderr, "only with --wait")
	u.expectIn(u.harrier(2, "retry", "any", "--wait", "--dir", "a.out").stderr, "not a folder")
}

func TestDryRunNoticesMissingFiles(t *testing.T) {
	u := newUser(t)
	u.save("a", "a")
	for verb, status := range map[string]int{"run": 1, "submit": 2} {
		dry := func(status int, args string) outcome {
			return u.harrier(status, strings.Fields(verb+" --dry-run "+args)...)
		}
		u.expectOutput(dry(0, "--send . --send {} -- cat ::: a"), "cat a\n", "")
		u.expectIn(dry(2, "--send gone -- cat ::: a").stderr, "--send: gone: no such file")
		got := dry(status, "--send {} -- cat ::: a gone")
		if u.expectIn(got.stderr, `"gone": --send: gone: no such file`); got.stdout != "cat a\n" {
			t.Errorf("%s printed %q", verb, got.stdout)
		}
	}
}

// transferExamples are those of GNU parallel's manual and tutorial whose paths are relative, each beside Harrier's way to say it.
// Its bzip2 and oggenc are replaced by programs that every machine has.
var transferExamples = [][2]string{
	{`P --transferfile {} cat ::: input_file`, `P --send {} cat ::: input_file`},
	{`echo foo/bar.txt | P --transfer wc`, `echo foo/bar.txt | P --send {} wc`},
	{`P --transferfile {} --return {}.out --cleanup cat {} ">"{}.out ::: input_file`, `P --send {} --return {}.out --shell cat {} ">"{}.out ::: input_file`},
	{`find logs/ -name '*.gz' | P --trc {.}.up "zcat {} | tr a-z A-Z >{.}.up"`, `find logs/ -name '*.gz' | P --send {} --return {.}.up --shell "zcat {} | tr a-z A-Z >{.}.up"`},
	{
		`echo foo/bar.txt | P --transfer --return {.}.out --return {.}.out2 touch {.}.out {.}.out2`,
		`echo foo/bar.txt | P --send {} --return {.}.out --return {.}.out2 touch {.}.out {.}.out2`,
	},
	{`P --basefile common_file cat common_file\; echo {} ::: foo`, `P --send common_file --shell cat common_file\; echo {} ::: foo`},
}

func TestTransfersAgreeWithGNUParallel(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash", "rsync")
	if version, _ := exec.Command("parallel", "--version").Output(); !strings.HasPrefix(string(version), "GNU") {
		t.Skip("GNU parallel is not installed")
	}
	// The stand-in for ssh runs the command here, in a folder that is as good as another machine's home.
	// Like sshd it sets SHELL, without which GNU parallel runs nothing.
	u.save("ssh", "#!/bin/sh\nshift; [ \"$1\" != -- ] || shift\ncd \"$FAR\" && SHELL=/bin/sh exec sh -c \"$*\"\n")
	var script strings.Builder
	script.WriteString(`chmod +x ssh; mkdir -p start/foo start/logs; cd start
		echo input >input_file; echo common >common_file; seq 9 >foo/bar.txt; echo one | gzip >logs/a.gz; echo two | gzip >logs/b.gz; cd ..
		within() { cp -a start $1; (cd $1; eval "$2" >../printed; mv ../printed .); }
	`)
	for _, pair := range transferExamples {
		script.WriteString(`export FAR=$(mktemp -d -p "$PWD")
			P() { parallel -k --ssh "$PWD/../ssh" -S 2/far.invalid "$@"; }; within gnu ` + sweep.ShellWords(pair[:1]) + `
			P() { harrier run -k "$@"; }; within ours ` + sweep.ShellWords(pair[1:]) + `
			diff -r gnu ours; rm -r gnu ours
		`)
	}
	u.typed(script.String(), "")
}
