package fleet

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// set holds workers' numbers.
type set []uint64

func (s set) has(n int) bool { return n>>6 < len(s) && s[n>>6]&(1<<(n&63)) != 0 }

func (s *set) add(n int) {
	for n>>6 >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[n>>6] |= 1 << (n & 63)
}

func (s set) remove(n int) {
	if n>>6 < len(s) {
		s[n>>6] &^= 1 << (n & 63)
	}
}

// union may be one of the two.
func (s set) union(other set) set {
	if len(other) > len(s) {
		s, other = other, s
	}
	for i, word := range other {
		if word&^s[i] != 0 {
			s = slices.Clone(s)
			(&postings{dense: other}).addTo(s)
			break
		}
	}
	return s
}

func (s set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// postings is the workers that have one value: a list, or a set once that is smaller.
type postings struct {
	list  []int32
	dense set
}

func (p *postings) addTo(s set) {
	if p == nil {
		return
	}
	for i, word := range p.dense {
		s[i] |= word
	}
	for _, n := range p.list {
		s[n>>6] |= 1 << (n & 63)
	}
}

// column is one label, function or resource of every worker.
type column struct {
	any      postings
	byValue  map[string]*postings
	byNumber []numbered // the workers whose values are numbers, rising
	// prefixes[i] is the first i strides of those, so a range costs the same however many values it has.
	prefixes []set
	stride   int
}

type numbered struct {
	value  float64
	worker int
}

const strides = 64

type columnKey struct{ kind, name string }

// maxColumns bounds the columns, whose names come from users.
const maxColumns = 256

// index finds the workers that meet a need. A column is built when first asked for, and all are
// dropped when a worker comes or goes, which is rare beside asking.
type index struct {
	workers []*Worker // by number; nil where one has gone
	unused  []int
	present set
	columns map[columnKey]*column
}

func (x *index) add(v *Worker) {
	if last := len(x.unused) - 1; last >= 0 {
		v.Number, x.unused = x.unused[last], x.unused[:last]
	} else {
		v.Number, x.workers = len(x.workers), append(x.workers, nil)
	}
	x.workers[v.Number], x.columns = v, nil
	x.present.add(v.Number)
}

func (x *index) remove(v *Worker) {
	x.workers[v.Number], x.unused, x.columns = nil, append(x.unused, v.Number), nil
	x.present.remove(v.Number)
}

func (x *index) column(key columnKey, valueOf func(*proto.WorkerInfo) (string, bool)) *column {
	if c := x.columns[key]; c != nil {
		return c
	}
	if x.columns == nil || len(x.columns) >= maxColumns {
		x.columns = map[columnKey]*column{}
	}
	c := &column{byValue: map[string]*postings{}}
	for n := range x.present.all() {
		value, has := valueOf(x.workers[n].Info)
		if !has {
			continue
		}
		p := c.byValue[value]
		if p == nil {
			p = &postings{}
			c.byValue[value] = p
		}
		if number := job.LabelNumber(value); !math.IsNaN(number) {
			c.byNumber = append(c.byNumber, numbered{number, n})
		}
		c.any.dense.add(n)
		p.list = append(p.list, int32(n))
		if len(p.list) > len(x.present) {
			for _, listed := range p.list {
				p.dense.add(int(listed))
			}
			p.list = nil
		}
	}
	c.sortNumbers(len(x.present))
	x.columns[key] = c
	return c
}

func (c *column) sortNumbers(words int) {
	slices.SortFunc(c.byNumber, func(a, b numbered) int { return cmp.Compare(a.value, b.value) })
	c.stride, c.prefixes = 1+len(c.byNumber)/strides, []set{nil}
	prefix := make(set, words)
	for i, n := range c.byNumber {
		prefix.add(n.worker)
		if (i+1)%c.stride == 0 {
			c.prefixes = append(c.prefixes, slices.Clone(prefix))
		}
	}
}

// addBetween needs an empty set. A range is what one prefix has and a shorter one lacks.
func (c *column) addBetween(low, high float64, s set) {
	from := sort.Search(len(c.byNumber), func(i int) bool { return c.byNumber[i].value >= low })
	to := sort.Search(len(c.byNumber), func(i int) bool { return c.byNumber[i].value > high })
	for _, end := range [...]int{from, max(from, to)} {
		for i, word := range c.prefixes[end/c.stride] {
			s[i] ^= word
		}
		for _, n := range c.byNumber[end-end%c.stride : end] {
			s[n.worker>>6] ^= 1 << (n.worker & 63)
		}
	}
}

// meeting is the workers that meet a constraint, in the given memory.
func (x *index) meeting(c *job.Constraint, s set) set {
	clear(s)
	labels := x.column(columnKey{"label", c.Label}, func(w *proto.WorkerInfo) (string, bool) { return w.Label(c.Label) })
	switch c.Op {
	case job.In, job.NotIn:
		for _, value := range c.Values {
			labels.byValue[value].addTo(s)
		}
	case job.Has, job.Lacks:
		labels.any.addTo(s)
	default:
		low, high := c.Range()
		labels.addBetween(low, high, s)
	}
	if c.Op == job.NotIn || c.Op == job.Lacks {
		for i := range s {
			s[i] = ^s[i]
		}
	}
	return s
}

// filter is the workers that meet a need, apart from its Avoid.
func (x *index) filter(n *proto.Need) set {
	found, scratch := make(set, len(x.present)), make(set, len(x.present))
	narrow := func(to set) {
		for i := range found {
			found[i] &= to[i]
		}
	}
	x.column(columnKey{"func", n.Func}, func(w *proto.WorkerInfo) (string, bool) { return "", w.Admits(&proto.Need{Func: n.Func}) }).any.addTo(found)
	for i := range n.Require {
		narrow(x.meeting(&n.Require[i], scratch))
	}
	for _, a := range n.Size {
		clear(scratch)
		x.column(columnKey{"resource", a.Name}, func(w *proto.WorkerInfo) (string, bool) {
			return strconv.FormatInt(w.Amount(a.Name), 10), true
		}).addBetween(float64(a.Count), math.Inf(1), scratch)
		narrow(scratch)
	}
	if len(n.Prefer) > 0 {
		preferred := make(set, len(found))
		for i := range n.Prefer {
			(&postings{dense: x.meeting(&n.Prefer[i], scratch)}).addTo(preferred)
		}
		narrow(preferred)
	}
	return found
}
