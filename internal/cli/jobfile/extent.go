package jobfile

import (
	"cmp"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// Aliases can make a small file stand for an endless one.
const (
	maxDepth  = 200
	maxValues = 20_000_000
)

// extent is how large a value is with its aliases written out.
type extent struct{ values, bytes, depth int }

// anchors has the extent of each anchored value that has been passed, so measuring writes nothing out.
type anchors map[*yaml.Node]extent

func (known anchors) measure(n *yaml.Node) (extent, error) {
	if n.Kind == yaml.AliasNode {
		e, complete := known[n.Alias]
		if !complete {
			return e, fmt.Errorf("line %d: the alias *%s is inside the value that it names; move it out", n.Line, n.Value)
		}
		return e, nil
	}
	e := extent{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		part, err := known.measure(child)
		e = extent{e.values + part.values, e.bytes + part.bytes, max(e.depth, part.depth+1)}
		if err != nil || e.excess() != "" {
			return e, cmp.Or(err, fmt.Errorf("line %d: with its aliases written out, it %s", child.Line, e.excess()))
		}
	}
	if n.Anchor != "" {
		known[n] = e
	}
	return e, nil
}

func (e extent) excess() string {
	switch {
	case e.depth > maxDepth:
		return fmt.Sprintf("is nested over %d deep; pass such data as text", maxDepth)
	case e.values > maxValues:
		return fmt.Sprintf("has over %d million values; split the job, or write it in JSON", maxValues/1_000_000)
	case e.bytes > daemon.MaxBody:
		return fmt.Sprintf("is over %d MiB; split the job, or put what its tasks share in shared", daemon.MaxBody>>20)
	}
	return ""
}

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
