package proto

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/job"
)

// eachChange changes one field after another, at any depth, calls back, and undoes it.
func eachChange(t *testing.T, name string, v reflect.Value, changed func(field string)) {
	if v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			eachChange(t, name+"."+v.Type().Field(i).Name, v.Field(i), changed)
		}
		return
	}
	defer v.Set(reflect.ValueOf(v.Interface()))
	switch {
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case v.Type() == reflect.TypeOf(job.After("a")):
		v.Set(reflect.ValueOf(job.After("a")))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	default:
		t.Fatalf("teach this test to change %s", name)
	}
	changed(name)
}

func encoded(t *testing.T, m msgp.MarshalSizer) []byte {
	data, err := m.MarshalMsg(nil)
	if err != nil || len(data) > m.Msgsize() {
		t.Fatalf("%d bytes, of at most %d: %v", len(data), m.Msgsize(), err)
	}
	return data
}

func TestNoFieldIsLostInABatch(t *testing.T) {
	call := Assignment{Ahead: true, Task: job.Task{Func: "f"}}
	tasks, outcomes := Assignments{call, call}, Outcomes{{State: job.Succeeded}}
	if len(encoded(t, tasks)) >= 2*len(encoded(t, &call)) || len(encoded(t, outcomes)) >= len(encoded(t, &outcomes[0])) {
		t.Fatal("they do not travel in brief")
	}
	eachChange(t, "Assignment", reflect.ValueOf(&tasks[1]).Elem(), func(field string) {
		var got Assignments
		if _, err := got.UnmarshalMsg(encoded(t, tasks)); err != nil || !bytes.Equal(encoded(t, &got[1]), encoded(t, &tasks[1])) {
			t.Errorf("%s: got %+v, %v", field, got, err)
		}
	})
	eachChange(t, "Outcome", reflect.ValueOf(&outcomes[0]).Elem(), func(field string) {
		var got Outcomes
		if _, err := got.UnmarshalMsg(encoded(t, outcomes)); err != nil || !bytes.Equal(encoded(t, &got[0]), encoded(t, &outcomes[0])) {
			t.Errorf("%s: got %+v, %v", field, got, err)
		}
	})
}
