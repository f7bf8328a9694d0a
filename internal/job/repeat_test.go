package job

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"
)

// variations calls use with each field inside a value set in turn, and the path to that field.
func variations(v reflect.Value, path string, use func(path string)) {
	defer v.SetZero()
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			variations(value, path+"."+field.Name, use)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		variations(v.Elem(), path, use)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		variations(v.Index(0), path, use)
	case reflect.Array:
		variations(v.Index(0), path, use)
	case reflect.Bool:
		v.SetBool(true)
		use(path)
	case reflect.String:
		v.SetString("x")
		use(path)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
		use(path)
	}
}

func TestEveryFieldTellsJobsApart(t *testing.T) {
	var spec Spec
	elsewhere := []string{
		".Key", ".Durable", ".Nonce", ".Fingerprint", ".Shared",
		".Command", ".Origin.Of", ".Origin.First", ".Origin.Indexes", ".Kept.Ref", ".Kept.Size", // only of jobs that have no key
		".FirstID", ".Depth", // they say who asks, not for what
		".Audit.SubmittedBy", ".Audit.CancelledBy", ".Audit.ActsAs", ".Audit.NoCommands", // likewise
		".Timing.Waited", ".Timing.Met", ".Timing.Broken", // how far it has got
	}
	variations(reflect.ValueOf(&spec).Elem(), "", func(path string) {
		if spec.Difference(&Spec{}) == "" && !slices.Contains(elsewhere, path) {
			t.Errorf("Difference overlooks Spec%s", path)
		}
	})
	tasks := make([]Task, 1)
	seen := map[string]string{}
	for _, bare := range []Task{{}, {Command: &Command{}}, {Overrides: &Overrides{}}} {
		seen[Fingerprint(nil, []Task{bare})] = " with nothing set"
	}
	variations(reflect.ValueOf(&tasks[0]).Elem(), "", func(path string) {
		sum := Fingerprint(nil, tasks)
		if other, same := seen[sum]; same {
			t.Errorf("Fingerprint takes Task%s for Task%s", path, other)
		}
		seen[sum] = path
	})
}

func TestOtherSpellingsAreTheSameJob(t *testing.T) {
	a, b := Constraint{Label: "a", Op: Has}, Constraint{Label: "b", Op: Has, Values: []string{}}
	one, other := Spec{Require: []Constraint{a, b}, Tenant: DefaultTenant, Prefer: []Constraint{}, Yield: YieldShare}, Spec{Require: []Constraint{b, a}, QoS: &QoS{}}
	if field := one.Difference(&other); field != "" {
		t.Errorf("they differ in %s", field)
	}
}

// The hash is the one that the first release stored for these tasks.
func TestFingerprintOfVersion1(t *testing.T) {
	constraints := []Constraint{{Label: "zone", Op: NotIn, Values: []string{"a", "b"}}, {Label: "cores", Op: AtLeast, Number: 1.5}}
	tasks := []Task{
		{ID: "a", Func: "f", Input: []byte{0, 255}, Overrides: &Overrides{Require: []Constraint{}}},
		{Command: &Command{Args: []string{"x", ""}, Env: []string{"K=v"}, Dir: "/", Stdin: []byte("in")}, Overrides: &Overrides{
			Estimate: time.Second, Timeout: new(time.Hour), Retries: new(300), Require: constraints, Prefer: constraints[:1],
			Resources: []Amount{{"memory", 1 << 33}},
		}, Order: After("a")},
	}
	if got := fmt.Sprintf("%x", Fingerprint([]byte("shared"), tasks)); got != "bf8a889f3c234abab7f1d8cefadaca32ef57f717562bebcb92383234d15be0e4" {
		t.Errorf("got %s", got)
	}
}
