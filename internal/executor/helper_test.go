package executor

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const helperArg = "serve-as-executor"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == helperArg {
		serve()
		syscall.Exit(0) // os.Exit would linger for a second under the race detector
	}
	probation = 0
	goleak.VerifyTestMain(m)
}

// serve is an executor that does what each input says, and echoes any other.
func serve() {
	requests, answers := os.NewFile(3, "requests"), os.NewFile(4, "answers")
	for lines := bufio.NewReader(requests); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			fmt.Print("goodbye")
			return
		}
		var q struct {
			ID          int
			Input       json.RawMessage
			InputBase64 []byte `json:"input_base64"`
		}
		if err := json.Unmarshal(line, &q); err != nil {
			panic(err)
		}
		reply := func(fields string, args ...any) {
			fmt.Fprintf(answers, `{"id":%d,%s}`+"\n", q.ID, fmt.Sprintf(fields, args...))
		}
		var order string
		_ = json.Unmarshal(q.Input, &order) // other inputs are echoed
		verb, rest, _ := strings.Cut(order, " ")
		if strings.HasSuffix(verb, "!") {
			fmt.Fprintln(os.Stderr, strings.Repeat("early words\n", 1000)+"last words")
		}
		switch verb {
		case "pid":
			reply(`"output":%d`, os.Getpid())
		case "until": // a child waits for a condition, written for sh
			if err := exec.Command("sh", "-c", "until "+rest+"; do :; done").Run(); err != nil {
				panic(err)
			}
			reply(`"output":%d`, os.Getpid())
		case "request":
			reply(`"output":%s`, strings.TrimSpace(string(line)))
		case "env":
			reply(`"output":%q`, os.Getenv(rest))
		case "fields", "fields!":
			reply("%s", rest)
		case "raw!":
			fmt.Fprintln(answers, rest)
		case "untidy":
			fmt.Fprintf(answers, "\uFEFF\r\n\n {\"id\": %d, \"output\": %d}\r\n\r\n", q.ID, os.Getpid())
		case "twice":
			fmt.Fprintf(answers, "{\"id\":%d}\n{\"id\":%[1]d}\n", q.ID)
		case "last":
			reply(`"output":1`)
			return
		case "exit!":
			syscall.Exit(7)
		case "kill!":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "close!":
			_ = answers.Close()
		case "endless!":
			for chunk := make([]byte, 1<<20); err == nil; {
				_, err = answers.Write(chunk)
			}
		case "hang!": // with a child, and both hold the named pipe
			child := exec.Command("sleep", "600")
			child.Stdout, _ = os.OpenFile(rest, os.O_WRONLY, 0)
			if err := child.Run(); err != nil {
				time.Sleep(time.Hour)
			}
		default:
			encoded, _ := json.Marshal(q.InputBase64)
			reply(`"output":%s,"output_base64":%s,"error":null`, q.Input, encoded)
		}
	}
}

func start(t *testing.T, log *zap.Logger, args ...string) (*Set, worker.Func) {
	t.Helper()
	if args == nil {
		args = []string{os.Args[0], helperArg}
	}
	funcs := map[string]worker.Func{}
	set, err := Start(t.Context(), map[string][]string{"f": args}, funcs, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	return set, as(set, worker.Task{Share: hardware.Share{Threads: 1}}, "")
}

// as calls the executor for such a task, in a session unless that is empty.
func as(set *Set, task worker.Task, session string) worker.Func {
	return func(ctx context.Context, input []byte) ([]byte, error) {
		if session != "" {
			input = append([]byte(sessionMark+session+"\n"), input...)
		}
		return set.pools[0].serve(ctx, &task, input)
	}
}

func tell(ctx context.Context, f worker.Func, order string) (string, error) {
	input, _ := json.Marshal(order)
	output, err := f(ctx, input)
	return string(output), err
}

func mustTell(t *testing.T, f worker.Func, order string) string {
	t.Helper()
	output, err := tell(t.Context(), f, order)
	if err != nil {
		t.Fatalf("%s: %v", order, err)
	}
	return output
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %.500v, want an error with %q", err, part)
		}
	}
}
