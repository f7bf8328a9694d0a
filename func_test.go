package harrier_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

var double = harrier.Define("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })

func TestPanicFailsOnlyItsTask(t *testing.T) {
	c := startLocal(t, 1, 1,
		harrier.DefineBytes("panic", func(context.Context, []byte) ([]byte, error) { panic("boom") }),
		harrier.DefineBytes("exit", func(context.Context, []byte) ([]byte, error) { runtime.Goexit(); return nil, nil }))
	results := runJob(t, c, harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "panic"}, {Func: "exit"}, {Func: "noop"}}})
	expectStates(t, results, harrier.Failed, harrier.Failed, harrier.Succeeded)
	if r := results[0]; r.ErrorCode != "panic" || !strings.Contains(r.Error, "boom") {
		t.Errorf("got %+v", r)
	}
}

func TestFunctionThatIgnoresItsContextStillTimesOut(t *testing.T) {
	c := startLocal(t, 1, 2, newGate(t, false))
	spec := calls("gate", 1)
	spec.Timeout = 10 * time.Millisecond
	expectStates(t, runJob(t, c, spec), harrier.TimedOut)
	expectStates(t, runJob(t, c, calls("noop", 1)), harrier.Succeeded)
}

func TestInputThatDoesNotFitIsNotRetried(t *testing.T) {
	spec := harrier.JobSpec{Retries: 3, Tasks: []harrier.TaskSpec{{Func: double.Name(), Input: []byte(`"two"`)}, {Func: double.Name()}}}
	results := runJob(t, startLocal(t, 1, 1, double), spec)
	expectStates(t, results, harrier.Failed, harrier.Succeeded)
	if results[0].Attempt != 1 || !strings.Contains(results[0].Error, "does not fit double") || string(results[1].Output) != "0" {
		t.Errorf("got %+v", results)
	}
}

func TestHandlerReplacesAStockFunctionAndChoosesItsCodec(t *testing.T) {
	echo := harrier.Define("echo", func(_ context.Context, s string) (string, error) { return s + s, nil },
		harrier.WithCodec(xml.Marshal, xml.Unmarshal))
	results := runJob(t, startLocal(t, 1, 1, echo), harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "echo", Input: []byte("<string>a</string>")}}})
	if got := string(results[0].Output); got != "<string>aa</string>" {
		t.Errorf("got %q", got)
	}
}

func TestBadHandlers(t *testing.T) {
	for _, funcs := range [][]harrier.Handler{
		{double, double}, {double, nil}, {double, (*harrier.Func[int, int])(nil)}, {double, harrier.Define[int, int]("remote", nil)},
	} {
		_, err := harrier.StartLocal(t.Context(), harrier.LocalConfig{Funcs: funcs})
		expectError(t, err, harrier.ErrInvalid, "Funcs[1]")
	}
}

func TestLeavingMapCancelsItsJob(t *testing.T) {
	ids := make(chan string, 3)
	onlyFirst := harrier.Define("only-first", func(ctx context.Context, i int) (int, error) {
		if ids <- harrier.TaskInfo(ctx).Job; i > 0 {
			<-ctx.Done()
		}
		return i, ctx.Err()
	})
	c := startLocal(t, 1, 3, onlyFirst)
	for _, err := range harrier.Map(bounded(t), c, onlyFirst, []int{0, 1, 2}) {
		check(t, err)
		break
	}
	job := c.Job(<-ids)
	expectStates(t, must(job.Wait(bounded(t))), harrier.Succeeded, harrier.Cancelled, harrier.Cancelled)
	if s := must(job.Status(bounded(t))); s.Name != "only-first" || s.State != harrier.Cancelled {
		t.Errorf("the status is %+v", s)
	}
}

// outcomes collects what Map yields.
func outcomes[In, Out any](t *testing.T, c *harrier.Client, f *harrier.Func[In, Out], inputs ...In) (all []harrier.Mapped[Out], err error) {
	for r, err := range harrier.Map(bounded(t), c, f, inputs) {
		if err != nil {
			return all, err
		}
		all = append(all, r)
	}
	return all, nil
}

func TestMapTellsItsOwnErrorsFromThoseOfTasks(t *testing.T) {
	c := startLocal(t, 1, 1, double)
	if all := must(outcomes(t, c, double)); len(all) != 0 {
		t.Errorf("no inputs gave %v", all)
	}
	_, err := outcomes(t, c, harrier.Define[int, int]("absent", nil), 1)
	expectError(t, err, harrier.ErrUnschedulable, "absent")
	_, err = outcomes[any](t, c, harrier.Define[any, int]("double", nil), 1, make(chan int))
	expectError(t, err, harrier.ErrInvalid, "inputs[1]")

	failed := must(outcomes(t, c, harrier.Define[string, int]("double", nil), "two"))[0]
	if failure, ok := errors.AsType[*harrier.TaskError](failed.Err); !ok || failure.Result.ErrorCode != "permanent" {
		t.Errorf("got %+v", failed)
	}
	if misread := must(outcomes(t, c, harrier.Define[int, string]("double", nil), 2))[0]; misread.Err == nil {
		t.Errorf("a number was read as a string: %+v", misread)
	}
}

func TestTypedCallsThroughSubmit(t *testing.T) {
	asText := harrier.Define[int, string]("double", nil)
	results := runJob(t, startLocal(t, 1, 1, double), harrier.JobSpec{Tasks: []harrier.TaskSpec{
		must(double.Task(21)), must(harrier.Define[string, int]("double", nil).Task("two")),
	}})
	if got := must(double.Value(results[0])); got != 42 {
		t.Errorf("got %d", got)
	}
	_, err := double.Value(results[1])
	expectError(t, err, harrier.ErrPermanent, "does not fit double")
	if _, err := asText.Value(results[0]); err == nil || !strings.Contains(err.Error(), "cannot be decoded") {
		t.Errorf("got %v", err)
	}
	_, err = harrier.Define[chan int, int]("double", nil).Task(nil)
	expectError(t, err, harrier.ErrInvalid, "cannot be encoded")
}

func TestStringThatJSONWouldAlterIsRefused(t *testing.T) {
	type row struct {
		Names map[string]string
		Raw   json.RawMessage
	}
	f := harrier.Define[row, int]("f", nil)
	for name, refused := range map[string]bool{"Z\xfcrich": true, "Zürich": false, "\uFFFD": false, `\ufffd`: false} {
		if _, err := f.Task(row{map[string]string{"city": name}, json.RawMessage(`"\ufffd"`)}); errors.Is(err, harrier.ErrInvalid) != refused {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
