package jobfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harrier-sched/harrier/internal/job"
)

const inJSON = `{"name": "2026", "retries": 2, "timeout": 1.5, "durable": false, "require": {"gen": {"gte": 8}, "rack": "07"},
 "tasks": [
  {"id": "1", "command": ["sleep", "1.50", "true"], "env": {"ON": "no"}, "stdin": "é\nb\n", "estimate": "5s"},
  {"id": "b", "command": ["sleep", "1.50", "true"], "env": {"ON": "no"}, "stdin": "é\nb\n", "estimate": "1s", "after": ["1"]},
  {"func": "echo", "input": {"n": 12345678901234567890, "day": "2026-01-02", "list": [true, null, 16, 0.5, "7"]}}]}
`

const inYAML = `# a comment
---
name: 2026
retries: 2.0
timeout: 1.5
durable: false
require: {gen: {gte: 8}, rack: 07}
tasks:
  - &first
    id: 1
    command: [sleep, 1.50, true]
    env: {ON: no}
    stdin: |
      é
      b
    estimate: 5s

  - {<<: *first, id: b, estimate: 1s, after: [1]}
  - func: echo
    input: {n: 12345678901234567890, day: 2026-01-02, list: [True, ~, 0x10, .5, "7"]}
`

func TestBothFormatsGiveOneJobHoweverTheyWereSaved(t *testing.T) {
	want, err := read("job.json", strings.NewReader(inJSON))
	if err != nil || len(want.Tasks) != 3 || want.Durable == nil || *want.Durable {
		t.Fatalf("got %+v, %v", want, err)
	}
	for extension, text := range map[string]string{".json": inJSON, ".YML": inYAML} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for how, saved := range map[string]string{
			"clean": text, "BOM": "\uFEFF" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": wide,
			"blank lines": "\n\n" + text + "\n\n", "no last newline": strings.TrimSpace(text),
		} {
			for _, name := range []string{"job" + extension, "stdin"} {
				got, err := read(name, strings.NewReader(saved))
				if err != nil || !reflect.DeepEqual([]any{got.Spec, got.Tasks, got.Durable}, []any{want.Spec, want.Tasks, want.Durable}) {
					t.Errorf("%s as %s, %s: got %+v, %v", extension, name, how, got, err)
				}
			}
		}
	}
}

// doubling is a small file in which a leaf stands 2^levels times.
func doubling(leaf, pattern string, levels int) string {
	text := "shared:\n- &a0 " + leaf + "\n"
	for i := range levels {
		text += fmt.Sprintf("- &a%d "+pattern+"\n", i+1, i)
	}
	return text
}

func TestMistakesHaveTheirLineAndField(t *testing.T) {
	const ok = "tasks:\n- func: noop\n"
	for text, want := range map[string]string{
		" \n":                                  "it is empty",
		"# nothing\n":                          "it is empty",
		"[]":                                   "a list is not a job",
		"name: a\n":                            "the job has no tasks",
		ok + "- func: noop\n  timeout: 5 sec":  `line 4: tasks[1].timeout: "5 sec" is not a duration`,
		ok + "\n# none\n- id: a":               "line 5: tasks[1]: it has nothing to run",
		ok + "retrys: 1":                       "line 3: retrys: unknown field",
		ok + "retries: 1001":                   "line 3: retries: it must be",
		ok + "retries: 010":                    "line 3: 010 may be octal",
		ok + "durable: yes":                    `line 3: durable: "yes" is not true or false`,
		ok + "- command: ls -l":                `line 3: tasks[1].command: "ls -l" is not a list`,
		ok + "- command:\n  - ls\n  - ~":       "line 5: tasks[1].command[1]: null is not a string",
		ok + "- command: [echo, {{x}}]":        "line 3: a key must be plain text",
		ok + "- command: [echo, !x ]":          `line 3: "!x" is read as a tag`,
		ok + "- {func: noop,\n   after: [z]}":  "line 4: tasks[1].after",
		ok + "  input: .inf":                   `line 3: ".inf" is not a value that JSON has`,
		ok + "  input: !!binary YQ==":          "line 3: !!binary",
		ok + "  func: echo":                    `line 3: "func" is given twice`,
		ok + "- <<: 5":                         "line 3: << merges only mappings",
		ok + "---\n" + ok:                      "line 3: a second document",
		ok + "\t- func: noop":                  "line 3, column 1: it is indented with a tab",
		"name:\u00A0a\n" + ok:                  "line 1 has a no-break space",
		ok + "name: caf\xe9":                   "UTF-8",
		ok + "shared: &a [*a]":                 "line 3: the alias *a is inside",
		ok + "- &a {<<: *a}":                   "line 3: the alias *a is inside",
		"{\"tasks\": [\n{\"func\": \"a\"}\n{}": "malformed JSON at line 3, column 1",

		"{\"tasks\": [{\"func\": \"a\", \"id\": \"a\"},\n\n{\"func\": \"a\",\n\"id\": \"a\"}]}": `line 4: tasks[1].id: "a" is also`,
		"{\"name\": \"a\",\n\"name\": \"b\"}":                                                   "line 2: name: it is given twice",

		"shared: " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested over 200 deep",
		doubling("x", "[*a%[2]d]", 300):                                  "nested over 200 deep",
		doubling("x", "[*a%[2]d, *a%[2]d]", 90):                          "over 20 million values",
		doubling("{k: v}", "{<<: [*a%[2]d, *a%[2]d]}", 90):               "over 20 million values",
		doubling(strings.Repeat("x", 1000), "[*a%[2]d, *a%[2]d]", 90):    "over 256 MiB",
	} {
		_, err := read("job", strings.NewReader(text))
		if !errors.Is(err, job.Invalid) || !strings.HasPrefix(err.Error(), "job: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v; want %s", text, err, want)
		}
	}
}

func TestLoadGivesUpOnASilentStdin(t *testing.T) {
	stdin, typing := io.Pipe()
	defer typing.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := Load(ctx, "-", stdin); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
