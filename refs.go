package harrier

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
)

var refType = reflect.TypeFor[Ref]()

// refsIn gives a function that finds the Refs in an input, or nil if no In can hold one.
// It looks where a codec does: in exported and embedded fields, and for JSON not in those tagged "-".
func refsIn[In any](isJSON bool) func(In) []Ref {
	shapes := &shapes{isJSON: isJSON}
	if !shapes.of(reflect.TypeFor[In]()).holdsRefs {
		return nil
	}
	return func(in In) []Ref {
		s := search{shapes: shapes}
		s.walk(reflect.ValueOf(&in).Elem())
		// In one order, so that a job with a key is the same job each time.
		slices.SortFunc(s.found, func(a, b Ref) int {
			return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.TaskID, b.TaskID), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Job, b.Job))
		})
		return slices.Compact(s.found)
	}
}

// shape says where the values of a type may have Refs.
type shape struct {
	holdsRefs bool
	fields    []int // of a struct
}

type shapes struct {
	isJSON bool
	known  sync.Map // of reflect.Type to *shape
}

func (s *shapes) of(t reflect.Type) *shape {
	if known, ok := s.known.Load(t); ok {
		return known.(*shape)
	}
	found := &shape{holdsRefs: s.reachesRef(t, map[reflect.Type]bool{})}
	for i := 0; found.holdsRefs && t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if field := t.Field(i); s.travels(field) && s.reachesRef(field.Type, map[reflect.Type]bool{}) {
			found.fields = append(found.fields, i)
		}
	}
	s.known.Store(t, found)
	return found
}

func (s *shapes) travels(field reflect.StructField) bool {
	return (field.IsExported() || field.Anonymous) && (!s.isJSON || field.Tag.Get("json") != "-")
}

func (s *shapes) reachesRef(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return s.reachesRef(t.Elem(), seen)
	case reflect.Map:
		return s.reachesRef(t.Key(), seen) || s.reachesRef(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if s.travels(field) && s.reachesRef(field.Type, seen) {
				return true
			}
		}
	}
	return t == refType
}

// search is one walk through an input.
type search struct {
	shapes  *shapes
	found   []Ref
	visited map[place]bool // a codec of the caller's may allow cycles
}

type place struct {
	of      reflect.Type
	address uintptr
	length  int
}

func (s *search) walk(v reflect.Value) {
	shape := s.shapes.of(v.Type())
	if !shape.holdsRefs || s.isNilOrVisited(v) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		s.walk(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			s.walk(entries.Key())
			s.walk(entries.Value())
		}
	case reflect.Struct:
		for _, i := range shape.fields {
			s.walk(v.Field(i))
		}
		if v.Type() == refType && v.CanInterface() && !v.IsZero() {
			ref, _ := reflect.TypeAssert[Ref](v)
			s.found = append(s.found, ref)
		}
	}
}

// isNilOrVisited also notes the visit.
func (s *search) isNilOrVisited(v reflect.Value) bool {
	at := place{of: v.Type()}
	switch v.Kind() {
	case reflect.Interface:
		return v.IsNil()
	case reflect.Slice:
		at.address, at.length = v.Pointer(), v.Len()
	case reflect.Pointer, reflect.Map:
		at.address = v.Pointer()
	default:
		return false
	}
	if v.IsNil() || s.visited[at] {
		return true
	}
	if s.visited == nil {
		s.visited = map[place]bool{}
	}
	s.visited[at] = true
	return false
}
