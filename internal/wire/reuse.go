package wire

import (
	"reflect"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// used holds, by kind, messages that have been emptied. The decoder fills their slices again.
var used = make([]sync.Pool, len(types))

func blank(kind int) Message {
	if m, ok := used[kind].Get().(Message); ok {
		return m
	}
	return reflect.New(reflect.TypeOf(types[kind]).Elem()).Interface().(Message)
}

// Reuse takes back a decoded message that has been handled. What its tasks or outcomes point to
// stays good.
func Reuse(m Message) {
	switch m := m.(type) {
	case *proto.Probe:
		clear(m.Tasks)
		*m = proto.Probe{Tasks: m.Tasks[:0]}
	case *proto.Grant:
		clear(m.Tasks)
		*m = proto.Grant{Tasks: m.Tasks[:0]}
	case *proto.Report:
		clear(m.Outcomes)
		*m = proto.Report{Outcomes: m.Outcomes[:0]}
	default:
		return
	}
	used[kinds[reflect.TypeOf(m)]].Put(m)
}
