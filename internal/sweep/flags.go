package sweep

import (
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/job"
)

// Word is an argument with its exact bytes. Kong passes a plain string through JSON,
// which replaces whatever is not UTF-8.
type Word string

// Decode implements kong.MapperValue.
func (w *Word) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	if err != nil {
		return err
	}
	*w = Word(token.String())
	return nil
}

// Flags say where the inputs come from, and how they enter the command.
type Flags struct {
	ArgFile []Word `group:"Inputs" short:"a" sep:"none" placeholder:"FILE" help:"Read a list of inputs from FILE, one a line. Repeatable."`
	Range   []Word `group:"Inputs" sep:"none" placeholder:"FIRST-LAST" help:"Use these whole numbers as a list of inputs, such as 1-100. Repeatable."`
	Null    bool   `group:"Inputs" short:"0" help:"Inputs end with a NUL byte, as from find -print0."`
	Colsep  string `group:"Inputs" short:"C" placeholder:"SEPARATOR" help:"Divide each input into the columns {1}, {2} and so on, at this character or regular expression."`
	Header  string `group:"Inputs" placeholder:":" help:"The first input of each list names its columns, for {name}. With --pipe, every block starts with the first line, or with so many lines."`
	PerTask *int   `group:"Inputs" short:"N" name:"max-replace-args" placeholder:"N" help:"Give each task N inputs, or with --pipe N lines. With 0, run once for each input, without it."`
	Pipe    bool   `group:"Inputs" help:"Cut stdin into blocks of whole lines, and give each to a task as its stdin."`
	Block   string `group:"Inputs" placeholder:"SIZE" help:"The size of a block of --pipe, such as 64K or 10M (default: 1M)."`

	Shell   bool   `group:"Command" help:"Run the command as a sh script. Inputs reach it as data, never as code."`
	Workdir Word   `group:"Command" placeholder:"DIR" help:"Run each task in DIR, which may hold placeholders."`
	Env     []Word `group:"Command" sep:"none" placeholder:"K[=V]" help:"Set a variable for the tasks; K alone copies yours. Repeatable."`
	Braces  string `group:"Command" placeholder:"PAIR" help:"Write placeholders between these two characters, such as @@ and @.@, so that all braces are text."`
	DryRun  bool   `group:"Command" help:"Print the commands, and run nothing."`

	Send   []Word `group:"Files" sep:"none" placeholder:"PATH" help:"Run each task in a folder of its own, with a copy of this file or folder at the same relative path. Takes placeholders. Repeatable."`
	Return []Word `group:"Files" sep:"none" placeholder:"PATTERN" help:"Bring back what matches this from the folder of each task that succeeds, to the same relative path. Takes placeholders. Repeatable."`
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

// rowsPerTask is 1 for -N 0, which reads a row and leaves it out of the command.
func (f *Flags) rowsPerTask() int {
	if f.PerTask == nil {
		return 1
	}
	return max(1, *f.PerTask)
}

func (f *Flags) dropsInputs() bool { return f.PerTask != nil && *f.PerTask == 0 }

func (f *Flags) check() error {
	switch {
	case f.PerTask != nil && (*f.PerTask < 0 || *f.PerTask > maxBlock):
		return invalid("-N: %d is not a number of inputs for one task; write 0 to %d", *f.PerTask, maxBlock)
	case len(f.ArgFile) > 0 && len(f.Range) > 0:
		return invalid("-a and --range are both given, so it is not clear which is {1}; name the file after the command, as :::: FILE")
	case f.Pipe && f.Colsep != "":
		return invalid("--pipe passes lines on as they are, so --colsep has nothing to divide; keep one")
	case f.Pipe && f.dropsInputs():
		return invalid("-N: with --pipe it is the number of lines in a block; write 1 or more")
	case !f.Pipe && f.Block != "":
		return invalid("--block is the size of a block of --pipe; add that, or leave it out")
	case !f.Pipe && f.Header != "" && f.Header != ":" && f.Header != "1":
		return invalid("--header: %.40q is not understood; write --header : to take the names from the first input of each list", f.Header)
	}
	return nil
}

func (f *Flags) environment() ([]string, error) {
	var env []string
	for _, pair := range f.Env {
		key, value, ok := strings.Cut(string(pair), "=")
		if key == "" {
			return nil, invalid("--env: %q names no variable; write NAME or NAME=value", pair)
		}
		if !ok {
			if value, ok = os.LookupEnv(key); !ok {
				return nil, invalid("--env: %s is not set here; export it, or write %[1]s=value", key)
			}
		}
		env = append(env, key+"="+value)
	}
	return env, nil
}

// StartsList reports whether a word ends the command, or the list before it.
func StartsList(word Word) bool {
	return slices.Contains([]Word{":::", ":::+", "::::", "::::+"}, word)
}

// cut divides the words before the first one that starts a list.
func cut(words []Word) (before []string, rest []Word) {
	for len(words) > 0 && !StartsList(words[0]) {
		before, words = append(before, string(words[0])), words[1:]
	}
	return before, words
}
