package job

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestConstraintsInText(t *testing.T) {
	const absent = "absent"
	for text, want := range map[string]string{
		"a=8": "8", " a = x | 9 ": "9 x", "a!=8|x": "7 9 absent", "a": "7 8 9 x", " !a": "absent",
		"a<8": "7", "a<=8": "7 8", "a>8": "9", "a >= 8": "8 9",
	} {
		c, err := ParseConstraint(text)
		met := slices.DeleteFunc([]string{"7", "8", "9", "x", absent}, func(value string) bool { return !c.Holds(value, value != absent) })
		if again, _ := ParseConstraint(c.String()); err != nil || strings.Join(met, " ") != want || !reflect.DeepEqual(again, c) {
			t.Errorf("%q is %v, and is met by %v: %v", text, c, met, err)
		}
	}
	for _, text := range []string{"", " ", "!", "=a", "!=a", "!a=b", "a!", "a==b", "a=>8", "a>", "a>x", "a<inf", "a=" + strings.Repeat("x", MaxName+1)} {
		if c, err := ParseConstraint(text); err == nil {
			t.Errorf("%.20q passed for %#v", text, c)
		}
	}
}

func TestAmountsInText(t *testing.T) {
	for pair, want := range map[string]string{
		"cpu=0.07": "cpu=0.07", "cpu=1e-12": "cpu=0.001", "memory=1.5KiB": "memory=1536", "memory=1e3": "memory=1000", "gpu=0": "",
		"cpu=-0.0001": "cpu cannot be -0.0001; write 0 or more", "cpu=NaN": "cpu cannot be NaN; write 0 or more",
		"cpu=inf": "cpu is over the limit of 65536", "memory=1PiB": "memory is over the limit of 64 TiB",
		"slots=0": "slots cannot be 0; write 1 or more", "gpu=1k": `"1k" is not an amount; write a number, like 2`,
		"GPU=0": `"GPU" is not a resource's name; use up to 48 small letters, digits and _`,
	} {
		var r Resources
		name, text, _ := strings.Cut(pair, "=")
		if err := r.SetText(name, text); err != nil && err.Error() != want || err == nil && r.String() != want {
			t.Errorf("%s: %v, %v", pair, r, err)
		}
	}
	var r Resources
	for i := range MaxResources + 1 {
		if err := r.Set(fmt.Sprint("r", i), 1); (err != nil) != (i == MaxResources) {
			t.Errorf("kind %d: %v", i, err)
		}
	}
}

func TestResourceArithmetic(t *testing.T) {
	has, task := Resources{{CPU, 4000}, {GPU, 2 * Whole}}, Resources{{CPU, 500}, {GPU, Whole}}
	got := fmt.Sprint(has.Holds(task, math.MaxInt), has.Holds(task, 1), has.Holds(Resources{{"tpu", 1}}, 9), "; ",
		has.Plus(task, -3), "; ", task.Plus(Resources{{"a", 1}, {"z", 1}}, 2), "; ", has.With("gpu", 0), "; ", has)
	if got != "2 1 0; cpu=2.5; a=2, cpu=0.5, gpu=1, z=2; cpu=4; cpu=4, gpu=2" {
		t.Errorf("got %s", got)
	}
}

func after(id string, parents ...string) Task {
	return Task{ID: id, Func: "f", Order: After(parents...)}
}

func TestPathsCountUnknownTasksAsTheMean(t *testing.T) {
	tasks := []Task{after("d", "b", "c", "c"), after("b", "a"), after("c", "a"), after("a")}
	tasks[1].Overrides, tasks[2].Overrides = &Overrides{Estimate: 1}, &Overrides{Estimate: 5}
	g, err := NewGraph(&Spec{}, tasks)
	if err != nil || !slices.Equal(g.Path, []time.Duration{3, 4, 8, 11}) {
		t.Errorf("got %+v, %v", g, err)
	}
}

func TestBadGraphsAreRefusedByName(t *testing.T) {
	ring := make([]Task, 100_000)
	for i := range ring {
		ring[i] = after(strconv.Itoa(i), strconv.Itoa((i+1)%len(ring)))
	}
	for want, tasks := range map[string][]Task{
		`: "a" after "a";`:                              {after("a", "a")},
		`: "b" after "c" after "b";`:                    {after("", "a", "b"), after("a"), after("b", "a", "c"), after("c", "b")},
		`after "19" after 99981 more;`:                  ring,
		`tasks[1] ("b").after: no task has the id "x";`: {after("a"), after("b", "x")},
		`tasks[1].after: no task has the id "";`:        {after(""), after("", "")},
	} {
		if err := ValidateWhole(tasks); err == nil || !strings.Contains(err.Message, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCloneSharesNothing(t *testing.T) {
	build := func() Spec {
		return Spec{Require: Equal(map[string]string{"a": "b"}), Prefer: Equal(map[string]string{"c": "d"}), Resources: Resources{{"gpu", 1}}}
	}
	spec := build()
	clone := spec
	clone.Detach()
	spec.Require[0].Values[0], spec.Prefer[0].Values[0], spec.Resources[0].Count = "", "", 2
	if !reflect.DeepEqual(clone, build()) {
		t.Errorf("got %+v", clone)
	}
}
