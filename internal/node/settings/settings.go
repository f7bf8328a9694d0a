// Package settings has the cluster-wide settings, as a user gives them and as the cluster records them.
package settings

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxTenantBytes is what the weights and caps may fill of the record, which is one gossiped value.
	maxTenantBytes       = 960
	minWeight, maxWeight = 0.001, 1e6
)

// Given is what a scheduler was started with. A setting that is left out is adopted from the cluster.
type Given struct {
	Policy  string
	Reserve *float64
	Cutoff  *time.Duration // zero: it sets itself

	TenantWeights map[string]float64
	TenantCaps    map[string]float64 // fractions of the cluster
}

// Record is the settings with which a scheduler would found a cluster.
func (s Given) Record(writer proto.NodeID) (wire.Settings, error) {
	r := wire.Settings{Policy: cmp.Or(s.Policy, "harrier"), Reserve: proto.DefaultReserve, Written: time.Now().UnixNano(), Writer: writer}
	if s.Reserve != nil {
		r.Reserve, r.ReserveGiven = *s.Reserve, true
	}
	if s.Cutoff != nil {
		r.Cutoff = *s.Cutoff
	}
	var err error
	r.Weights, r.Caps, err = s.tenantLists()
	if err == nil {
		_, err = Parse(r)
	}
	return r, err
}

// Parse checks a record, and gives it in the form that the cores take.
func Parse(r wire.Settings) (proto.Settings, error) {
	policy, err := proto.PolicyNamed(r.Policy)
	switch {
	case err != nil:
		return proto.Settings{}, job.Errorf(job.Invalid, "%v", err)
	case !(r.Reserve >= 0 && r.Reserve < 1):
		return proto.Settings{}, job.Errorf(job.Invalid, "reserve: %v is not a fraction of the slots; write at least 0 and under 1, such as 0.1", r.Reserve)
	case r.Cutoff < 0 || r.Cutoff > job.MaxDuration:
		return proto.Settings{}, job.Errorf(job.Invalid, "cutoff: it must be auto, or a duration of up to a year")
	}
	tenants, err := tenantsOf(r)
	return proto.Settings{Policy: policy, Reserve: r.Reserve, ReserveGiven: r.ReserveGiven, Cutoff: r.Cutoff, Tenants: tenants}, err
}

// Contradiction is an error if a given setting differs from the cluster's.
func (s Given) Contradiction(cluster wire.Settings) error {
	differs := func(name string, given, has any) error {
		return job.Errorf(job.Invalid, "%s: this scheduler was given %v, but the cluster has %v; "+
			"leave --%[1]s out, or stop all the schedulers and start them with the new value", name, given, has)
	}
	cutoff := func(d time.Duration) any {
		if d == 0 {
			return "auto"
		}
		return d
	}
	weights, caps, _ := s.tenantLists() // Record has checked them
	switch {
	case s.Policy != "" && s.Policy != cluster.Policy:
		return differs("policy", s.Policy, cluster.Policy)
	case s.Reserve != nil && *s.Reserve != cluster.Reserve:
		return differs("reserve", *s.Reserve, cluster.Reserve)
	case s.Reserve != nil && *s.Reserve > 0 && !cluster.ReserveGiven && cluster.Policy == "harrier":
		return differs("reserve", *s.Reserve, "one only on workers that do not lend")
	case s.Cutoff != nil && *s.Cutoff != cluster.Cutoff:
		return differs("cutoff", cutoff(*s.Cutoff), cutoff(cluster.Cutoff))
	case len(s.TenantWeights) > 0 && weights != cluster.Weights:
		return differs("tenant-weight", cmp.Or(weights, "1 for all"), cmp.Or(cluster.Weights, "1 for all"))
	case len(s.TenantCaps) > 0 && caps != cluster.Caps:
		return differs("tenant-cap", caps, cmp.Or(cluster.Caps, "none"))
	}
	return nil
}

// listOf is the one way to write tenants' numbers, so that equal settings are equal as text.
func listOf(flag string, numbers map[string]float64, valid func(float64) bool, remedy string) (string, error) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		if problem := job.CheckTenant(name); problem != "" {
			return "", job.Errorf(job.Invalid, "%s: %s", flag, problem)
		}
		if !valid(numbers[name]) {
			return "", job.Errorf(job.Invalid, "%s: %s=%v is out of range; write %s", flag, name, numbers[name], remedy)
		}
		pairs = append(pairs, name+"="+strconv.FormatFloat(numbers[name], 'g', -1, 64))
	}
	return strings.Join(pairs, ","), nil
}

func numbersOf(list string) map[string]float64 {
	numbers := map[string]float64{}
	for pair := range strings.SplitSeq(list, ",") {
		if name, number, ok := strings.Cut(pair, "="); ok {
			numbers[name] = job.LabelNumber(number)
		}
	}
	return numbers
}

// tenantLists checks the weights and the caps, and gives them as the record has them.
func (s Given) tenantLists() (weights, caps string, err error) {
	unusual := maps.Clone(s.TenantWeights)
	maps.DeleteFunc(unusual, func(name string, weight float64) bool { return weight == 1 && job.CheckTenant(name) == "" })
	weights, err = listOf("tenant-weight", unusual, func(w float64) bool { return w >= minWeight && w <= maxWeight }, "a number from 0.001 to 1000000")
	if err == nil {
		caps, err = listOf("tenant-cap", s.TenantCaps, func(c float64) bool { return c > 0 && c <= 1 }, "a fraction of the cluster, above 0 and up to 1")
	}
	if size := len(weights) + len(caps); err == nil && size > maxTenantBytes {
		err = job.Errorf(job.Invalid, "tenant-weight, tenant-cap: as NAME=NUMBER,... they take %d bytes, over the limit of %d; "+
			"shorten the names, or leave out tenants, which then have weight 1 and no cap", size, maxTenantBytes)
	}
	return weights, caps, err
}

func tenantsOf(r wire.Settings) (map[string]proto.TenantSettings, error) {
	listed := Given{TenantWeights: numbersOf(r.Weights), TenantCaps: numbersOf(r.Caps)}
	tenants := map[string]proto.TenantSettings{}
	for _, numbers := range []map[string]float64{listed.TenantWeights, listed.TenantCaps} {
		for name := range numbers {
			tenants[name] = proto.TenantSettings{Weight: listed.TenantWeights[name], Cap: listed.TenantCaps[name]}
		}
	}
	if len(tenants) > 0 && r.Policy != "harrier" {
		return nil, job.Errorf(job.Invalid, "tenant-weight, tenant-cap: the policy %s has no shares; leave them out, or use the policy harrier", r.Policy)
	}
	_, _, err := listed.tenantLists()
	return tenants, err
}

// Older reports whether record a was written before b, and so holds if the two meet.
func Older(a, b wire.Settings) bool {
	return a.Written < b.Written || a.Written == b.Written && a.Writer < b.Writer
}
