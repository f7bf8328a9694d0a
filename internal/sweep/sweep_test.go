package sweep

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/job"
)

// open takes a command line whose words are divided by single spaces. A ~ is a space within a word.
func open(t testing.TB, stdin io.Reader, line string) (*Sweep, error) {
	t.Helper()
	var cli struct {
		Flags
		Words []Word `arg:"" optional:"" passthrough:"partial"`
	}
	args := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' })
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	if _, err := kong.Must(&cli, kong.WithHyphenPrefixedParameters(true)).Parse(args); err != nil {
		t.Fatal(err)
	}
	s, err := Open(&cli.Flags, cli.Words, stdin)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func commands(t testing.TB, stdin io.Reader, line string) (all []*job.Command, err error) {
	t.Helper()
	s, err := open(t, stdin, line)
	if err != nil {
		return nil, err
	}
	err = s.Each(func(in Input) error {
		c, err := s.Command(in, 7)
		if err == nil {
			all = append(all, c)
		}
		return err
	})
	if err == nil && s.Count != 0 && s.Count != len(all) {
		t.Errorf("%s: counted %d tasks, and made %d", line, s.Count, len(all))
	}
	return all, err
}

// typed has the commands as a shell would take them, with | between them.
func typed(t testing.TB, stdin, line string) (string, error) {
	t.Helper()
	all, err := commands(t, strings.NewReader(stdin), line)
	lines := make([]string, len(all))
	for i, c := range all {
		lines[i] = ShellLine(c)
	}
	return strings.Join(lines, "|"), err
}

func expectRefusal(t *testing.T, what string, err error, want string) {
	t.Helper()
	if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %v, want a refusal with %q", what, err, want)
	}
}

func inFolderWith(t *testing.T, name, text string) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestInputsEnterTheCommand(t *testing.T) {
	inFolderWith(t, "f", "p\n\nq\n")
	for line, want := range map[string]string{
		"x ::: a b ::: 1 2":                                           "x a 1|x a 2|x b 1|x b 2",
		"x ::: a b c :::+ 1 2 :::: f":                                 "x a 1 p|x a 1 q|x b 2 p|x b 2 q",
		"x ::: a :::: f ::::+ -":                                      "x a p in",
		"x ::: a b :::":                                               "",
		"--range 1-2 --range 08-08 x ::: a":                           "x 1 08 a|x 2 08 a",
		"-a f x {-1} {1} {#} {%} :::+ a b":                            "x a p 1 7|x b q 2 7",
		"x {2} {1} ::: {2} ::: {1}":                                   "x '{1}' '{2}'",
		"x [0-9]{4} ${2} {1}@{2} ::: a ::: b":                         "x '[0-9]{4}' '${2}' a@b",
		"--workdir /{2} x ::: a ::: b":                                "(cd -- /b && x a b)",
		"-N2 x {2} <{2}> ::: a b c":                                   "x b '<b>'|x '<>'",
		"-N0 x ::: a b":                                               "x|x",
		"-C | x {2} ::: a|b":                                          "x b",
		"-C , x ::: a,b c":                                            "x a b|x c",
		"--header : x {n} {n.} ${n} %{code} {a:1} ::: n ~a\t.b":       "x ' a\t.b' ' a\t' '${n}' '%{code}' '{a:1}'",
		"--header : x {a~b/} {n.} {é} ::: a~b d/e ::: n. 1.2 ::: é 3": "x e 1.2 3",
		"--header : --range 1-1 x {n} {1} ::: n a":                    "x a 1",
		"--header : --braces @@ x me@h @n@ {print} ::: n a":           "x me@h a '{print}'",
		"--header : -C , x {n} :::: /dev/null":                        "",
		"x {n} ::: a":                                                 "x '{n}' a",
		"::: a;b ::: {}":                                              "sh -c 'a;b {}'",
	} {
		if got, err := typed(t, "in\n", line); got != want || err != nil {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", line, got, err, want)
		}
	}
}

func TestWhatIsNotOfferedIsRefusedBeforeAnyTask(t *testing.T) {
	inFolderWith(t, "f", strings.Repeat("a\n", 4000))
	for line, want := range map[string]string{
		"x :::+ a":                         "there is none",
		"x ::::":                           "names no file",
		"x :::: missing":                   "no such file",
		"-a - x :::: -":                    "named twice",
		"-a f --range 1-2 x":               ":::: FILE",
		"x :::: f f":                       "over 10000000 tasks",
		"x :::: - f f f f f f f":           "over 10000000 tasks",
		"x {3} ::: a ::: b":                "only 2",
		"x {-3} ::: a ::: b":               "only 2",
		"x {0} ::: a ::: b":                "count from 1",
		`x \d{2} ::: a ::: b`:              "or a count",
		"-N0 x {1}":                        "-N 0",
		"-N0":                              "no command",
		"-N -1 x":                          "not a number",
		"-N2 x got~{}":                     "a word of its own",
		"--workdir {} x ::: a ::: b":       "one folder",
		"--shell v={};x ::: a ::: b":       "a word of its own",
		"--shell x~$(({})) ::: a ::: b":    "several values",
		`--shell -N2 x~"{}.o"`:             "a word of its own",
		"--header : x {nick} ::: name a":   `list 1 is "name"`,
		"--header : x {A~b} ::: a~b c":     "names no column",
		"--header : x {n} ::: n a ::: n b": "more than one column",
		"--header : --env K={n} x ::: n a": "placeholder",
		"--header : -N2 x {n} ::: n a b":   "several",
		"--header 2 x":                     "--header :",
		"-C (?=a) x":                       "--colsep",
		`-C \s* x`:                         "no text at all",
		`-C \b x`:                          "no text at all",
		"--block 1M x":                     "--pipe",
		"--range 1-2":                      "no command",
		"--pipe":                           "no command",
		"--pipe x {}":                      "on its stdin",
		"--pipe x ::: a":                   "no list",
		"--pipe x :::: f f":                "no list",
		"--pipe -C , x":                    "keep one",
		"--pipe -N0 x":                     "1 or more",
		"--pipe --header ^# x":             "number of lines",
		"--pipe --block 16M x":             "limit of 15M",
		"--pipe --block 0 x":               "not a size",
		"--pipe --block 1,5M x":            "not a size",
	} {
		got, err := typed(t, "in\n", line)
		if expectRefusal(t, line, err, want); got != "" {
			t.Errorf("%s: made %s", line, got)
		}
	}
}

func TestUnusedInputsAreRemarkedOn(t *testing.T) {
	for line, want := range map[string]string{
		"x ::: a b c :::+ 1 2": "list 1 is longer than list 2, with which it is paired; its inputs after the first 2 are not used",
		"x ::: a :::":          "list 2 is empty, so there are no combinations",
		"x ::: a :::+ 1":       "",
	} {
		if s, _ := open(t, nil, line); strings.Join(s.Remarks, "\n") != want {
			t.Errorf("%s: got %q", line, s.Remarks)
		}
	}
}

func TestAScriptGetsSeveralValuesAsData(t *testing.T) {
	const a, b = `$(echo no) 'x`, "`echo no`;\n\"*"
	for line, want := range map[string]string{
		`-N2 printf~'<%s>'`:                        "<A><B>",
		`-N2 printf~'<%s>'~{2}~"{1}"~'{-1}'~"{}"`:  "<B><A><B><A B>",
		`-N2 f(){~printf~'<%s>'~{};~};~shift;~f~x`: "<A><B>",
		`-N3 printf~'<%s>'~{3}~{3}#~"{3}"~{2}`:     "<#><><B>",
		`printf~'<%s>'~"got~{}."~{2} :::: - ::: z`: "<got A z.><z><got B z.><z>",
		`-N0 printf~.~{}`:                          "..",
	} {
		all, err := commands(t, strings.NewReader(a+"\x00"+b), "-0 --shell "+line)
		got := ""
		for _, c := range all {
			out, _ := exec.Command(c.Args[0], c.Args[1:]...).CombinedOutput()
			got += string(out)
		}
		if want = strings.NewReplacer("A", a, "B", b).Replace(want); got != want || err != nil {
			t.Errorf("%s:\ngot  %q, %v\nwant %q", line, got, err, want)
		}
	}
}

// endless repeats a text.
type endless string

func (e endless) Read(data []byte) (int, error) {
	return copy(data, strings.Repeat(string(e), len(data)/len(e)+1)), nil
}

func TestEndlessInputMeetsALimit(t *testing.T) {
	for line, want := range map[string]string{
		"-N 9999999 x":              "lower -N",
		"--pipe -N 9999999 x":       "lower -N",
		"--pipe -0 x":               "line 1 is over",
		"--pipe --header 9999999 x": "header is over",
	} {
		_, err := commands(t, endless("abcdefg\n"), line)
		expectRefusal(t, line, err, want)
	}
	_, err := commands(t, io.MultiReader(strings.NewReader(`a,"`), endless("b\n")), "-C , x")
	expectRefusal(t, "an open quote", err, "line 1: a quote opens")
	expectRefusal(t, "a later list", (&list{stream: endless("a\n")}).hold(new(100)), "put the longest first")
}

func TestAProductIsNeverHeldWhole(t *testing.T) {
	s, err := open(t, endless("a\n"), "x :::: - ::: 1 2 3 4 5 6 7 8 9 ::: 1 2 3 4 5 6 7 8 9")
	if err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_ = s.Each(func(in Input) error {
		if in.Number < 200_000 {
			return nil
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		return io.EOF
	})
	if after.HeapAlloc == 0 || after.HeapAlloc > before.HeapAlloc+1<<20 {
		t.Errorf("the heap went from %d to %d bytes", before.HeapAlloc, after.HeapAlloc)
	}
}

func FuzzBraces(f *testing.F) {
	f.Add(`lr={1} "{/.}" \{2}`, `$(({#})) <<E`+"\n{}", "n", uint8(0))
	f.Add("{=", "=} [a]{3}", "", uint8(1))
	f.Add("{a b.}x{}", "'{-2}' {%}", "a b", uint8(15))
	f.Fuzz(func(t *testing.T, first, second, name string, options uint8) {
		if strings.Contains(first+second+name, wordBreak) || StartsList(Word(first)) || StartsList(Word(second)) {
			t.Skip("these are not words of a command")
		}
		const value = "\x01a value\x01"
		flags, words := Flags{Shell: options&1 != 0}, []Word{Word(first), Word(second), ":::", Word(name), value}
		if options&2 != 0 {
			flags.Header = ":"
		}
		if options&4 != 0 {
			words = append(words, ":::", "other", value)
		}
		if options&8 != 0 {
			flags.PerTask = new(int(options >> 6))
		}
		s, err := Open(&flags, words, nil)
		if err != nil {
			return
		}
		_ = s.Each(func(in Input) error {
			c, err := s.Command(in, 1)
			switch {
			case err != nil:
				return err
			case flags.Shell && strings.Contains(c.Args[2], value) && !strings.Contains(first+second, "\x01"):
				t.Errorf("a value is part of the script %q", c.Args[2])
			case !flags.Shell && !strings.Contains(first+second, "{") && (c.Args[0] != first || c.Args[1] != second):
				t.Errorf("text became %q", c.Args)
			}
			return nil
		})
	})
}
