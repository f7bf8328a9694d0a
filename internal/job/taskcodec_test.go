package job

import (
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"
)

func TestEveryFieldOfATaskTravels(t *testing.T) {
	var varied Task
	variations(reflect.ValueOf(&varied).Elem(), "", func(path string) {
		ordered := varied
		ordered.Order = After("a", "b")
		for _, sent := range []Task{varied, ordered} {
			data, _ := sent.MarshalMsg(nil)
			got := Task{ID: "stale", Command: &Command{}, Overrides: &Overrides{}, Order: After("stale")}
			rest, err := got.UnmarshalMsg(data)
			if got.Command != nil && len(got.Command.Stdin) == 0 {
				got.Command.Stdin = nil
			}
			if err != nil || len(rest) > 0 || len(data) > sent.Size() || !reflect.DeepEqual(got, sent) {
				t.Errorf("with Task%s, %+v came as %+v: %v", path, sent, got, err)
			}
		}
	})
}

func TestTasksOfOtherReleasesAreRead(t *testing.T) {
	for fields := range uint32(taskFields + 3) {
		data := msgp.AppendArrayHeader(nil, fields)
		for _, field := range [][]byte{{0xa1, 'a'}, {0xa1, 'f'}, {0xc4, 0}, {0xc0}, {0xc0}, {0x91, 7}, {0xc0}}[:fields] {
			data = append(data, field...)
		}
		var got Task
		want := Task{ID: "a"[:min(1, fields)], Func: "f"[:min(1, fields/2)]}
		if rest, err := got.UnmarshalMsg(data); err != nil || len(rest) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%d fields gave %+v, and left %x: %v", fields, got, rest, err)
		}
	}
}

func FuzzTask(f *testing.F) {
	for _, task := range []Task{after("a", "b"), {Command: &Command{Args: []string{"x"}}, Overrides: &Overrides{Retries: new(1)}}} {
		data, _ := task.MarshalMsg(nil)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var task, again Task
		if _, err := task.UnmarshalMsg(data); err != nil {
			return
		}
		data, _ = task.MarshalMsg(nil)
		if _, err := again.UnmarshalMsg(data); err != nil || Fingerprint(nil, []Task{again}) != Fingerprint(nil, []Task{task}) {
			t.Errorf("%+v came back as %+v: %v", task, again, err)
		}
	})
}
