package job

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

//msgp:vartuple Constraint Affinity

// WorkerLabel is the label that every worker has, with its name.
const WorkerLabel = "worker"

// Op is how a constraint compares a label. It is stored.
type Op uint8

// A worker that lacks the label meets only NotIn and Lacks. The last four need a number in it.
const (
	In Op = iota
	NotIn
	Has
	Lacks
	Below
	AtMost
	Above
	AtLeast
)

var signs = [...]string{In: "=", NotIn: "!=", Has: "", Lacks: "", Below: "<", AtMost: "<=", Above: ">", AtLeast: ">="}

// Constraint is a condition on one label of a worker.
type Constraint struct {
	Label  string
	Op     Op
	Values []string // of In and NotIn
	Number float64  // of the comparisons
}

// Equal is the constraints that labels have these values, in order.
func Equal(labels map[string]string) (all []Constraint) {
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		all = append(all, Constraint{Label: label, Values: []string{labels[label]}})
	}
	return all
}

// ParseConstraint reads the form that String writes: zone=a, model=t4|a10, zone!=a, gpu, !spot or cores>=8.
func ParseConstraint(text string) (Constraint, error) {
	text = strings.TrimSpace(text)
	at, doubled := strings.IndexAny(text, "=!<>"), false
	c := Constraint{Label: text, Op: Has}
	switch {
	case at == 0 && text[0] == '!' && !strings.ContainsAny(text[1:], "=!<>"):
		c.Label, c.Op = strings.TrimSpace(text[1:]), Lacks
	case at >= 0:
		c.Label, c.Op = strings.TrimSpace(text[:at]), AtLeast+1
		for op, sign := range signs { // a longer sign comes after its prefix
			if sign != "" && strings.HasPrefix(text[at:], sign) {
				c.Op = Op(op)
			}
		}
		if c.Op > AtLeast {
			break
		}
		if value := strings.TrimSpace(text[at+len(signs[c.Op]):]); c.Op <= NotIn {
			doubled = strings.IndexAny(value, "=<>") == 0 // as in zone==a or cores=>8
			for one := range strings.SplitSeq(value, "|") {
				c.Values = append(c.Values, strings.TrimSpace(one))
			}
		} else {
			c.Number = LabelNumber(value)
		}
	}
	if doubled || c.check() != "" {
		return c, fmt.Errorf("%.100q is not a constraint; write it like zone=a, model=t4|a10, zone!=a, gpu, !spot or cores>=8", text)
	}
	return c, nil
}

// ParsePreference reads a worker's name, or a constraint with a sign in it.
func ParsePreference(text string) (Constraint, error) {
	if text = strings.TrimSpace(text); text != "" && !strings.ContainsAny(text, "=!<>") {
		return Constraint{Label: WorkerLabel, Values: []string{text}}, nil
	}
	return ParseConstraint(text)
}

// ParseEach appends what parse makes of each text.
func ParseEach[T ~string](all []Constraint, texts []T, parse func(string) (Constraint, error)) ([]Constraint, error) {
	for _, text := range texts {
		c, err := parse(string(text))
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (c Constraint) String() string {
	switch {
	case c.Op == Has, c.Op > AtLeast:
		return c.Label
	case c.Op == Lacks:
		return "!" + c.Label
	case c.Op <= NotIn:
		return c.Label + signs[c.Op] + strings.Join(c.Values, "|")
	}
	return c.Label + signs[c.Op] + strconv.FormatFloat(c.Number, 'g', -1, 64)
}

// LabelNumber is the number in a label's value, or NaN, which meets no comparison.
func LabelNumber(value string) float64 {
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return number
	}
	return math.NaN()
}

// Holds reports whether a worker whose label has this value, if it has the label, meets it.
func (c *Constraint) Holds(value string, has bool) bool {
	switch c.Op {
	case In, NotIn:
		return (has && slices.Contains(c.Values, value)) == (c.Op == In)
	case Has, Lacks:
		return has == (c.Op == Has)
	}
	low, high := c.Range()
	number := LabelNumber(value)
	return has && low <= number && number <= high
}

// Range is the least and the greatest number that meet a comparison.
func (c *Constraint) Range() (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	switch c.Op {
	case Below:
		return low, math.Nextafter(c.Number, low)
	case AtMost:
		return low, c.Number
	case Above:
		return math.Nextafter(c.Number, high), high
	}
	return c.Number, high
}

func (c *Constraint) check() string {
	switch {
	case c.Label == "" || len(c.Label) > MaxName:
		return "a label's name must have from 1 to 1024 bytes"
	case c.Op > AtLeast:
		return fmt.Sprintf("%.100q has a comparison that this release does not know", c.Label)
	case c.Op <= NotIn && (len(c.Values) == 0 || len(c.Values) > MaxValues):
		return fmt.Sprintf("%.100q needs from 1 to %d values", c.Label, MaxValues)
	case slices.ContainsFunc(c.Values, func(value string) bool { return len(value) > MaxName }):
		return fmt.Sprintf("%.100q has a value of over 1024 bytes; shorten it", c.Label)
	case math.IsNaN(c.Number) || math.IsInf(c.Number, 0):
		return fmt.Sprintf("%.100q must be compared with a number", c.Label)
	}
	return ""
}

// Affinity ties the tasks of a job to each other by a label's value. The zero value does not.
type Affinity struct {
	Label string
	Soft  bool // it is given up after PreferWait
}

// Set takes the label of the hard form or of the soft one. An empty label changes nothing.
func (a *Affinity) Set(label string, soft bool) error {
	switch {
	case label == "":
	case a.Label != "":
		return errors.New("both the hard and the preferred form are given; keep one")
	case strings.Contains(label, "="):
		return fmt.Errorf("%.100q is not a label's name; write the name alone, like zone", label)
	default:
		*a = Affinity{label, soft}
	}
	return nil
}
