package launch

import "github.com/harrier-sched/harrier/internal/sweep"

// Worker is how a worker is started on its machine.
type Worker struct {
	Setup   string // shell code that runs first
	Program string
	Flags   []string
}

// script is one line, for any login shell to pass on. It runs the worker in place of the shell.
// Its further flags are shell code. The setup gets no stdin, which may hold secrets.
func (w *Worker) script(flags string) string {
	script := ":; "
	if w.Setup != "" {
		script += "{ " + sweep.ShellWords([]string{"eval", w.Setup}) + "; } </dev/null || exit; "
	}
	return script + "exec " + sweep.ShellWords(append([]string{w.Program, "worker"}, w.Flags...)) + " " + flags
}
