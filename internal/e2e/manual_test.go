package e2e

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestManual types the commands of each page into one shell, in order.
func TestManual(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs no code under the race detector")
	}
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("it needs bash")
	}
	goEnv := goSettings()
	for _, page := range pages() {
		t.Run(filepath.Base(page), func(t *testing.T) {
			r := &reading{user: newUser(t).with(goEnv...), page: page, logs: t.TempDir()}
			r.setting = newSetting(r.home)
			for _, b := range blocksOf(t, page) {
				r.add(b)
			}
			r.run()
		})
	}
}

// goSettings keeps Go's caches where they are, although the user has another home.
func goSettings() (env []string) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOENV"}
	values := strings.Split(string(must(exec.Command("go", append([]string{"env"}, names...)...).Output())), "\n")
	for i, name := range names {
		env = append(env, name+"="+values[i])
	}
	return env
}

// reading turns a page into a script, and runs it.
type reading struct {
	*user
	*setting
	page, logs string
	steps      []step
	python     string // the page's program so far
	daemons    int
}

// step is commands, and what the page says that they print.
type step struct {
	line             int
	commands, output string
}

var (
	// optional are the programs that a machine with only Go may lack.
	optional   = regexp.MustCompile(`\b(curl|jq|node|sha256sum|prometheus|promtool|openssl) `)
	background = regexp.MustCompile(`(?m)^(.*) &( +#.*)?$`)
	chained    = regexp.MustCompile(`(?m)^[^'"\n]* && .*[^|&\n]$`) // set -e lets all but its last command fail
	prompted   = regexp.MustCompile(`(?m)^\$ (.*)\n((?:(?:[^$\n].*)?\n)*)`)
	quoted     = regexp.MustCompile("^`([^`]+)`")
)

func (r *reading) add(b block) {
	text := b.text
	if b.language != "python" {
		text = strings.ReplaceAll(text, "\\\n", "")
	}
	steps := []step{{b.line, text, b.output}}
	switch b.language {
	case "sh", "bash", "zsh", "shell":
	case "console":
		steps = nil
		for _, match := range prompted.FindAllStringSubmatch(text, -1) {
			steps = append(steps, step{b.line, match[1] + "\n", match[2]})
		}
	case "python":
		r.python += text
		steps[0].commands = "HARRIER_ADDR=${HARRIER_ADDR:-$default_addr} python - <<'END'\n" + r.python + "END\n"
	default:
		steps = nil
	}
	for _, m := range b.markers {
		switch m.verb {
		case "given":
			r.steps = append(r.steps, step{b.line, m.rest + "\n", ""})
		case "file":
			r.save(m.rest, r.localize(b.text))
		case "exits 1":
			r.edit(steps, m, func(line string) string {
				return "if " + strings.TrimSpace(line) + "\nthen false; else [ $? = 1 ]; fi\n"
			})
		case "run by":
			if _, err := fs.Stat(tree, m.rest); err != nil || !strings.Contains(read(m.rest), r.page) {
				r.Errorf("%s:%d: %s does not read this page", r.page, b.line, m.rest)
			}
			fallthrough
		case "not run":
			r.edit(steps, m, func(line string) string { r.checkFlags(line); return "" })
		}
	}
	r.steps = append(r.steps, slices.DeleteFunc(steps, func(s step) bool { return s.commands == "" })...)
}

// edit changes the lines that hold the code with which the marker starts, or with no such code, all.
func (r *reading) edit(steps []step, m marker, change func(line string) string) {
	code, found := strings.Trim(quoted.FindString(m.rest), "`"), false
	for i := range steps {
		var edited strings.Builder
		for line := range strings.Lines(steps[i].commands) {
			if strings.Contains(line, code) {
				line, found = change(line), true
			}
			edited.WriteString(line)
		}
		steps[i].commands = edited.String()
	}
	if !found || m.rest == "" {
		r.Errorf("%s: the marker %q fits no command, or gives no reason", r.page, m)
	}
}

var (
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"|&;<>()#])+`)
	invocation = regexp.MustCompile(`(?:^|[|(;&])\s*(harrier|scheduler|worker)((?: +` + shellWord.String() + `)*)`)
)

// checkFlags relies on --help, which comes after the parser has read every flag and value, and starts nothing.
func (r *reading) checkFlags(line string) {
	for _, match := range invocation.FindAllStringSubmatch(line, -1) {
		args := []string{"--help"}
		for _, word := range shellWord.FindAllString(match[2], -1) {
			args = append(args, strings.Trim(word, `'"`))
		}
		if got := r.finish(r.command(match[1], args...)); got.status != 0 {
			r.Errorf("%s: %s%s", r.page, line, got.stderr)
		}
	}
}

func (r *reading) script() string {
	script := read("internal/e2e/testdata/reader.bash")
	for i, s := range r.steps {
		commands := r.localize(s.commands)
		if host := foreignHost(commands); host != "" {
			r.Fatalf("%s:%d: the commands would reach %s", r.page, s.line, host)
		}
		for _, match := range optional.FindAllStringSubmatch(commands, -1) {
			script += "needs " + match[1] + "\n"
		}
		commands = chained.ReplaceAllString(commands, "$0\n[ $$? = 0 ]")
		script += fmt.Sprintf("{\n%s} >\"$logs/step-%d\" 2>&1\n", background.ReplaceAllStringFunc(commands, r.awaited), i)
	}
	return script
}

// awaited makes the shell wait until a background command is ready for the next one.
func (r *reading) awaited(line string) string {
	command, words := background.FindStringSubmatch(line)[1], "ready"
	switch {
	case strings.Contains(command, "harrier dev"):
		words = "is ready" // it logs each of its members before that
	case strings.Contains(command, "examples/fanout"):
		words = "try http"
	}
	r.daemons++
	return fmt.Sprintf(`%s >"$logs/daemon-%d" 2>&1 & started "$logs/daemon-%[2]d" '%s'`, command, r.daemons, words)
}

func (r *reading) run() {
	if len(r.steps) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	path := filepath.Join(r.logs, "script")
	if err := os.WriteFile(path, []byte(r.script()), 0o600); err != nil {
		r.Fatal(err)
	}
	if out, err := exec.Command("bash", "-n", path).CombinedOutput(); err != nil {
		r.Fatalf("%s: %s", r.page, out)
	}
	shell := exec.CommandContext(ctx, "bash", path)
	shell.Dir, shell.SysProcAttr = r.home, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = r.with("checkout="+checkout, "programs="+programs, "logs="+r.logs, "default_addr="+r.localize(defaultAddr), "TMPDIR="+r.TempDir()).env
	gone, held := r.pipe() // by the shell and all that it starts
	shell.ExtraFiles = []*os.File{held}
	failure := shell.Run()
	held.Close()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // what the shell left in the background, if anything
	_ = gone.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, gone); err != nil {
		r.Errorf("a process is left: %v", err)
	}

	var last step
	var printed string
	for i, s := range r.steps {
		text, ran := r.log(fmt.Sprint("step-", i))
		if !ran {
			break
		}
		last, printed = s, text
		if line := firstMissing(s.output, printed); line != "" && failure == nil {
			r.Errorf("%s:%d:\n%sdoes not print %q, but\n%s", r.page, s.line, s.commands, line, printed)
		}
	}
	if failure != nil {
		for _, name := range must(fs.Glob(os.DirFS(r.logs), "daemon-*")) {
			text, _ := r.log(name)
			r.Logf("%s:\n%s", name, text)
		}
		r.Fatalf("%s:%d: %v from\n%s%s", r.page, last.line, failure, last.commands, printed)
	}
	if reason, skipped := r.log("skipped"); skipped {
		r.Skip(reason)
	}
}

func (r *reading) log(name string) (text string, exists bool) {
	data, err := os.ReadFile(filepath.Join(r.logs, name))
	return string(data), err == nil
}
