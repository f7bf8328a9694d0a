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

// Blank is an empty message, perhaps one that has been used before.
func Blank[M Message]() M { return blank(int(kinds[reflect.TypeFor[M]()])).(M) }

// Reuse takes back a message that has been sent or handled. What its tasks or outcomes point to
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
	case *Submit:
		*m = Submit{}
	default:
		return
	}
	used[kinds[reflect.TypeOf(m)]].Put(m)
}
