package wire

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

var grant = &proto.Grant{
	Reservation: proto.Reservation{Want: proto.Want{1, 2, 3, 4}, Priority: -1, Due: -time.Second},
	Tasks: []proto.Assignment{{
		ID: proto.AttemptID{Job: 7, Index: 3, Number: 2}, Terms: proto.Terms{Lane: proto.PilotLane, Timeout: time.Minute},
		Task: job.Task{ID: "a", Input: []byte{0xff}, Command: &job.Command{Args: []string{"cat", "\xff\n"}, Stdin: []byte{0}}},
	}},
}

func known() []Message {
	return slices.DeleteFunc(slices.Clone(types[:]), func(m Message) bool { return m == nil })
}

func frameOf(t testing.TB, m Message) []byte {
	t.Helper()
	framed, err := Append(nil, m)
	if err != nil {
		t.Fatal(err)
	}
	if size, err := Size(framed); err != nil || size != len(framed)-HeaderSize {
		t.Fatalf("the header of %d bytes says %d, %v", len(framed), size, err)
	}
	return framed[HeaderSize:]
}

func TestMessagesSurviveTheWire(t *testing.T) {
	if got, err := Decode(frameOf(t, grant)); err != nil || !reflect.DeepEqual(got, grant) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, m := range known() {
		if got, err := Decode(frameOf(t, m)); err != nil || reflect.TypeOf(got) != reflect.TypeOf(m) {
			t.Errorf("a %T came back as %T, %v", m, got, err)
		}
	}
}

func TestOtherReleasesMayAddFieldsAndKinds(t *testing.T) {
	kind := []byte{kinds[reflect.TypeOf(&Credit{})]}
	longer := msgp.AppendString(msgp.AppendInt(msgp.AppendUint(msgp.AppendArrayHeader(kind, 3), 5), 100), "new")
	if got, err := Decode(longer); err != nil || *got.(*Credit) != (Credit{Ref: 5, Bytes: 100}) {
		t.Errorf("with a further field: %+v, %v", got, err)
	}
	shorter := msgp.AppendUint(msgp.AppendArrayHeader(kind[:1:1], 1), 5)
	if got, err := Decode(shorter); err != nil || *got.(*Credit) != (Credit{Ref: 5}) {
		t.Errorf("with a field missing: %+v, %v", got, err)
	}
	if got, err := Decode([]byte{firstRequest - 1, 1, 2}); got != nil || err != nil {
		t.Errorf("an unknown kind: %+v, %v", got, err)
	}
	longer[0] = 255
	if got, err := Decode(longer); err != nil || *got.(*UnknownRequest) != (UnknownRequest{Ref: 5}) {
		t.Errorf("an unknown request: %+v, %v", got, err)
	}
}

func TestAMessageWithNoKindDoesNotPassForAHeartbeat(t *testing.T) {
	if kept, err := Append([]byte("x"), &Settings{}); err == nil || !strings.Contains(err.Error(), "wire.Settings") || string(kept) != "x" {
		t.Errorf("got %q, %v", kept, err)
	}
}

func TestGarbageIsNamed(t *testing.T) {
	report := []byte{kinds[reflect.TypeOf(&proto.Report{})]}
	for name, frame := range map[string][]byte{
		"cut short":                 frameOf(t, grant)[:20],
		"no body":                   report,
		"a length with no contents": msgp.AppendArrayHeader(msgp.AppendArrayHeader(report[:1:1], 1), 1<<31),
	} {
		if _, err := Decode(frame); err == nil || !strings.Contains(err.Error(), "garbage") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := Size([]byte("GET ")); err == nil {
		t.Error("text passed for a header")
	}
	if kept, err := Append([]byte("x"), &Chunk{Data: make([]byte, MaxFrame)}); err == nil || string(kept) != "x" {
		t.Errorf("an oversized message left %d bytes, %v", len(kept), err)
	}
}

func FuzzDecode(f *testing.F) {
	tasks := []job.Task{grant.Tasks[0].Task}
	submit := Submit{Ref: 1, Spec: job.Spec{Key: "k", QoS: &job.QoS{Budget: 1}}, Tasks: tasks}
	for _, m := range []Message{
		grant, &submit, &Move{submit, job.Past{States: []byte{0}, Memo: job.Memo{Tries: []job.Try{{}}}}, []string{"proof"}}, &Add{2, "job", tasks},
		&TaskList{Ref: 3, Tasks: []job.TaskStatus{{}}}, &Failed{4, *job.Errorf(job.Invalid, "no")},
	} {
		f.Add(frameOf(f, m))
	}
	for _, m := range known() {
		f.Add(frameOf(f, m))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) == 0 {
			return
		}
		if m, _ := Decode(frame); m != nil {
			if _, err := Decode(frameOf(t, m)); err != nil {
				t.Errorf("%+v was read, but cannot be passed on: %v", m, err)
			}
		}
	})
}

func TestAReusedMessageKeepsNothingAndSpoilsNothing(t *testing.T) {
	plain := &proto.Grant{Tasks: []proto.Assignment{{Task: job.Task{Command: &job.Command{Args: []string{"true"}}}}}}
	for range 100 { // a pool may drop what it is given
		first, _ := Decode(frameOf(t, grant))
		running := first.(*proto.Grant).Tasks[0]
		Reuse(first)
		second, _ := Decode(frameOf(t, plain))
		if !reflect.DeepEqual(running, grant.Tasks[0]) || string(frameOf(t, second)) != string(frameOf(t, plain)) {
			t.Fatalf("the first task became %+v, and the second message is %+v", running, second)
		}
	}
}
