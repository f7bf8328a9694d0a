package job

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

//msgp:ignore Amount

// The resources that are not plain counts of numbered units.
const (
	Slots  = "slots"  // a task takes one unless it says otherwise
	CPU    = "cpu"    // in thousandths
	GPU    = "gpu"    // in thousandths; a task takes a part of one, or some whole
	Memory = "memory" // in bytes
)

// Whole is the count of one CPU or GPU.
const Whole = 1000

// Amount is so much of one resource.
type Amount struct {
	Name  string
	Count int64
}

// Resources is amounts in order of name, none of them zero. It is never changed in place.
type Resources []Amount

// Of is the amount of one resource.
func (r Resources) Of(name string) int64 {
	for i := range r {
		if r[i].Name == name {
			return r[i].Count
		}
	}
	return 0
}

// With has another amount of one resource.
func (r Resources) With(name string, count int64) Resources {
	at, found := slices.BinarySearchFunc(r, name, func(a Amount, name string) int { return strings.Compare(a.Name, name) })
	with := append(make(Resources, 0, len(r)+1), r[:at]...)
	if count != 0 {
		with = append(with, Amount{name, count})
	}
	if found {
		at++
	}
	return append(with, r[at:]...)
}

// Plus adds a multiple of other resources, which may be negative. No amount falls below zero.
func (r Resources) Plus(other Resources, times int) Resources {
	if len(other) == 0 || times == 0 {
		return r
	}
	sum := make(Resources, 0, len(r)+len(other))
	for len(r)+len(other) > 0 {
		var a Amount
		switch {
		case len(other) == 0 || len(r) > 0 && r[0].Name < other[0].Name:
			a, r = r[0], r[1:]
		case len(r) == 0 || other[0].Name < r[0].Name:
			a, other = Amount{other[0].Name, other[0].Count * int64(times)}, other[1:]
		default:
			a, r, other = Amount{r[0].Name, r[0].Count + other[0].Count*int64(times)}, r[1:], other[1:]
		}
		if a.Count > 0 {
			sum = append(sum, a)
		}
	}
	return sum
}

// Holds is how many times a demand fits, up to a limit.
func (r Resources) Holds(demand Resources, limit int) int {
	for _, a := range demand {
		has, each := r.Of(a.Name), max(1, a.Count)
		times := has / each
		if a.Name == GPU && each < Whole { // no task straddles two
			times = has/Whole*(Whole/each) + has%Whole/each
		}
		limit = int(min(int64(limit), times))
	}
	return limit
}

// Value is the amount as users write it: CPUs and GPUs may have a fraction.
func (a Amount) Value() float64 {
	if a.Name == CPU || a.Name == GPU {
		return float64(a.Count) / Whole
	}
	return float64(a.Count)
}

// Values is the amounts as users write them. It is never nil.
func (r Resources) Values() map[string]float64 {
	values := make(map[string]float64, len(r))
	for _, a := range r {
		values[a.Name] = a.Value()
	}
	return values
}

// Set takes an amount as users write it, with memory in bytes.
func (r *Resources) Set(name string, value float64) error {
	count := value
	if name == CPU && value > 0 {
		count = max(1, math.Ceil(value*Whole-1e-6))
	} else if name == GPU && value > 0 { // rounded down, so that three thirds fit
		count = max(1, math.Floor(value*Whole+1e-6))
	}
	switch problem := (Amount{Name: name}).check(); {
	case problem != "":
		return errors.New(problem)
	case value < 0 || math.IsNaN(value):
		return fmt.Errorf("%s cannot be %g; write 0 or more", name, value)
	case count != math.Trunc(count):
		return fmt.Errorf("%s must be a whole number; only cpu and gpu may have a fraction", name)
	case name == Slots && value == 0:
		return errors.New("slots cannot be 0; write 1 or more")
	}
	with := r.With(name, int64(min(count, 2*maxAmount)))
	if problem := with.Check(); problem != "" {
		return errors.New(problem)
	}
	*r = with
	return nil
}

// SetText takes an amount in text: a number, or for memory a size.
func (r *Resources) SetText(name, text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil && name != Memory {
		return fmt.Errorf("%.60q is not an amount; write a number, like 2", text)
	} else if err != nil {
		size, err := humanize.ParseBytes(text)
		if err != nil {
			return fmt.Errorf("%.60q is not a size; write it like 512MiB or 4GiB", text)
		}
		value = float64(size)
	}
	return r.Set(name, value)
}

func (r Resources) String() string {
	var pairs []string
	for _, a := range r {
		pairs = append(pairs, a.Name+"="+strconv.FormatFloat(a.Value(), 'f', -1, 64))
	}
	return strings.Join(pairs, ", ")
}

// InWords is for people, and rounds the memory.
func (r Resources) InWords() string {
	others := r.With(Memory, 0)
	switch memory := humanize.IBytes(uint64(r.Of(Memory))) + " of memory"; {
	case len(others) == len(r):
		return r.String()
	case len(others) == 0:
		return memory
	default:
		return others.String() + ", " + memory
	}
}

// maxAmount lets a cluster's amounts be added up.
const maxAmount = 1 << 46

func (a Amount) check() string {
	odd := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' }
	switch {
	case a.Name == "" || len(a.Name) > MaxShortName || strings.ContainsFunc(a.Name, odd):
		return fmt.Sprintf("%.100q is not a resource's name; use up to %d small letters, digits and _", a.Name, MaxShortName)
	case a.Count < 0:
		return a.Name + " is negative"
	case a.Name == Memory && a.Count > maxAmount:
		return "memory is over the limit of 64 TiB"
	case a.Name != Memory && a.Value() > MaxUnits:
		return fmt.Sprintf("%s is over the limit of %d", a.Name, MaxUnits)
	case a.Name == GPU && a.Count > Whole && a.Count%Whole != 0:
		return fmt.Sprintf("gpu cannot be %g; write a part of one GPU, like 0.5, or a whole number", a.Value())
	}
	return ""
}

// Check says what is wrong with resources that came from elsewhere, or nothing.
func (r Resources) Check() string {
	if len(r) > MaxResources {
		return fmt.Sprintf("there are over %d kinds; name fewer", MaxResources)
	}
	for i, a := range r {
		if problem := a.check(); problem != "" {
			return problem
		}
		if a.Count == 0 || i > 0 && r[i-1].Name >= a.Name {
			return "they are not in order of name, or one is zero"
		}
	}
	return ""
}
