package core

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"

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
	list   []int32
	dense  set
	number float64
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
	byNumber []*postings // those that are numbers, rising
}

type columnKey struct{ kind, name string }

// maxColumns bounds the columns, whose names come from users.
const maxColumns = 256

// index finds the workers that meet a need. A column is built when first asked for, and all are
// dropped when a worker comes or goes, which is rare beside asking.
type index struct {
	workers []*workerView // by number; nil where one has gone
	unused  []int
	present set
	columns map[columnKey]*column
}

func (x *index) add(v *workerView) {
	if last := len(x.unused) - 1; last >= 0 {
		v.number, x.unused = x.unused[last], x.unused[:last]
	} else {
		v.number, x.workers = len(x.workers), append(x.workers, nil)
	}
	x.workers[v.number], x.columns = v, nil
	x.present.add(v.number)
}

func (x *index) remove(v *workerView) {
	x.workers[v.number], x.unused, x.columns = nil, append(x.unused, v.number), nil
	x.present.remove(v.number)
}

func (x *index) column(key columnKey, valueOf func(*WorkerInfo) (string, bool)) *column {
	if c := x.columns[key]; c != nil {
		return c
	}
	if x.columns == nil || len(x.columns) >= maxColumns {
		x.columns = map[columnKey]*column{}
	}
	c := &column{byValue: map[string]*postings{}}
	for n := range x.present.all() {
		value, has := valueOf(x.workers[n].info)
		if !has {
			continue
		}
		p := c.byValue[value]
		if p == nil {
			p = &postings{number: job.LabelNumber(value)}
			if c.byValue[value] = p; !math.IsNaN(p.number) {
				c.byNumber = append(c.byNumber, p)
			}
		}
		c.any.dense.add(n)
		if p.list = append(p.list, int32(n)); len(p.list) > len(x.present) {
			for _, listed := range p.list {
				p.dense.add(int(listed))
			}
			p.list = nil
		}
	}
	slices.SortFunc(c.byNumber, func(a, b *postings) int { return cmp.Compare(a.number, b.number) })
	x.columns[key] = c
	return c
}

func (c *column) addBetween(low, high float64, s set) {
	from := sort.Search(len(c.byNumber), func(i int) bool { return c.byNumber[i].number >= low })
	for _, p := range c.byNumber[from:] {
		if p.number > high {
			return
		}
		p.addTo(s)
	}
}

// meeting is the workers that meet a constraint, in the given memory.
func (x *index) meeting(c *job.Constraint, s set) set {
	clear(s)
	labels := x.column(columnKey{"label", c.Label}, func(w *WorkerInfo) (string, bool) { return w.Label(c.Label) })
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
func (x *index) filter(n *Need) set {
	found, scratch := make(set, len(x.present)), make(set, len(x.present))
	narrow := func(to set) {
		for i := range found {
			found[i] &= to[i]
		}
	}
	x.column(columnKey{"func", n.Func}, func(w *WorkerInfo) (string, bool) { return "", w.admits(&Need{Func: n.Func}) }).any.addTo(found)
	for i := range n.Require {
		narrow(x.meeting(&n.Require[i], scratch))
	}
	for _, a := range n.Size {
		clear(scratch)
		x.column(columnKey{"resource", a.Name}, func(w *WorkerInfo) (string, bool) {
			return strconv.FormatInt(w.amount(a.Name), 10), true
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
