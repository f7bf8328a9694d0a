package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

var (
	errTwice   = errors.New("it is given twice; keep one")
	errTooMany = fmt.Errorf("there are over %d entries; name fewer", job.MaxConstraints)
)

// readRequire puts the constraints in order, so that tasks with the same ones count as one kind.
func readRequire(r reader, into *[]job.Constraint) error {
	const want = `a condition; write it like "a", ["a", "b"], {"not": "a"}, {"exists": true} or {"gte": 8}`
	err := r.object(`an object; write it like {"zone": "a"}`, func(label string) (err error) {
		switch {
		case len(*into) >= job.MaxConstraints:
			return errTooMany
		case slices.ContainsFunc(*into, func(c job.Constraint) bool { return c.Label == label }):
			return errTwice
		}
		var all []job.Constraint
		switch r.peek() {
		case '"', '[':
			err = readValues(job.In)(r, &all)
		case '{':
			if err = readFields(r, want, conditionFields, &all); err == nil && len(all) == 0 {
				err = errors.New("an empty object is not " + want)
			}
		default:
			token, _ := r.next() // readBody reports bad syntax
			err = mismatch(token, want)
		}
		for _, c := range all {
			c.Label = label
			*into = append(*into, c)
		}
		return err
	})
	slices.SortFunc(*into, func(a, b job.Constraint) int { return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Op, b.Op)) })
	return err
}

var conditionFields = []field[[]job.Constraint]{
	{"not", readValues(job.NotIn)},
	{"exists", func(r reader, all *[]job.Constraint) error {
		return scalar(r, "true or false", func(exists bool) error {
			c := job.Constraint{Op: job.Lacks}
			if exists {
				c.Op = job.Has
			}
			*all = append(*all, c)
			return nil
		})
	}},
	{"gt", readBound(job.Above)},
	{"gte", readBound(job.AtLeast)},
	{"lt", readBound(job.Below)},
	{"lte", readBound(job.AtMost)},
}

// readValues reads one string or a list of them.
func readValues(op job.Op) func(reader, *[]job.Constraint) error {
	return func(r reader, all *[]job.Constraint) (err error) {
		var values []string
		add := func(value string) error {
			if values = append(values, value); len(values) > job.MaxValues {
				return fmt.Errorf("there are over %d values; name fewer", job.MaxValues)
			}
			return nil
		}
		if r.peek() != '[' {
			err = scalar(r, wantString, add)
		} else if err = r.words("a list", add); err == nil && values == nil {
			err = errors.New("the list is empty; name a value")
		}
		if values != nil {
			*all = append(*all, job.Constraint{Op: op, Values: values})
		}
		return err
	}
}

func readBound(op job.Op) func(reader, *[]job.Constraint) error {
	const want = "a number; write it like 8"
	return func(r reader, all *[]job.Constraint) error {
		return scalar(r, want, func(text json.Number) error {
			number, err := text.Float64()
			if err != nil {
				return mismatch(text, want)
			}
			*all = append(*all, job.Constraint{Op: op, Number: number})
			return nil
		})
	}
}

func readResources(r reader, into *job.Resources) error { return readAmounts(r, into.SetText) }

func readAmounts(r reader, use func(name, text string) error) error {
	seen := map[string]bool{}
	return r.object(`an object; write it like {"gpu": 1, "memory": "512MiB"}`, func(name string) error {
		if seen[name] {
			return errTwice
		}
		seen[name] = true
		set := func(text string) error { return use(name, text) }
		if name == job.Memory && r.peek() == '"' {
			return scalar(r, wantString, set)
		}
		return scalar(r, "a number; write it like 2", func(number json.Number) error { return set(string(number)) })
	})
}

func readPrefer(r reader, into *[]job.Constraint) error {
	return r.words(`a list; write it like ["worker-3", "zone=a"]`, func(text string) error {
		c, err := job.ParsePreference(text)
		if *into = append(*into, c); len(*into) > job.MaxConstraints {
			return errTooMany
		}
		return err
	})
}

func readAffinity(r reader, into *job.Affinity, soft bool) error {
	return scalar(r, `a label's name; write it like "zone"`, func(label string) error { return into.Set(label, soft) })
}
