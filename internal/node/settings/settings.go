// Package settings has the cluster-wide settings, as flags give them, as a cluster is founded with them, and as they are changed.
package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// maxTenantBytes is what the weights and caps may fill of the record, which is one gossiped value.
	maxTenantBytes = 960

	weightRange = "a number from 0.001 to 1000000"
	capRange    = "a fraction of the cluster, above 0 and up to 1"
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
func (g Given) Record(writer proto.NodeID) (wire.Settings, error) {
	r := wire.Settings{Policy: cmp.Or(g.Policy, "harrier"), Reserve: proto.DefaultReserve, Written: time.Now().UnixNano(), Writer: writer}
	if g.Reserve != nil {
		r.Reserve, r.ReserveGiven = *g.Reserve, true
	}
	if g.Cutoff != nil {
		r.Cutoff = *g.Cutoff
	}
	var err error
	r.Weights, r.Caps, err = g.tenantLists()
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
	case !validReserve(r.Reserve):
		return proto.Settings{}, job.Errorf(job.Invalid, "reserve: %v is not a fraction of the slots; write at least 0 and under 1, such as 0.1", r.Reserve)
	case r.Cutoff < 0 || r.Cutoff > job.MaxDuration:
		return proto.Settings{}, job.Errorf(job.Invalid, "cutoff: it must be auto, or a duration of up to a year")
	}
	tenants, err := tenantsOf(r)
	return proto.Settings{Policy: policy, Reserve: r.Reserve, ReserveGiven: r.ReserveGiven, Cutoff: r.Cutoff, Tenants: tenants}, err
}

func validReserve(fraction float64) bool { return fraction >= 0 && fraction < 1 }
func validWeight(weight float64) bool    { return weight >= 0.001 && weight <= 1e6 }
func validCap(fraction float64) bool     { return fraction > 0 && fraction <= 1 }

func noShares(policy string) error {
	return job.Errorf(job.Invalid, "tenant-weight, tenant-cap: the policy %s has no shares; leave them out, or use the policy harrier", policy)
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
		pairs = append(pairs, name+"="+textOf(numbers[name]))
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
func (g Given) tenantLists() (weights, caps string, err error) {
	unusual := maps.Clone(g.TenantWeights)
	maps.DeleteFunc(unusual, func(name string, weight float64) bool { return weight == 1 && job.CheckTenant(name) == "" })
	weights, err = listOf(weightName, unusual, validWeight, weightRange)
	if err == nil {
		caps, err = listOf(capName, g.TenantCaps, validCap, capRange)
	}
	if size := len(weights) + len(caps); err == nil && size > maxTenantBytes {
		err = job.Errorf(job.Invalid, "tenant-weight, tenant-cap: as NAME=NUMBER,... they take %d bytes, over the limit of %d; "+
			"give the others with `harrier config set`", size, maxTenantBytes)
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
		return nil, noShares(r.Policy)
	}
	_, _, err := listed.tenantLists()
	return tenants, err
}

// Older reports whether record a was written before b, and so holds if the two meet.
func Older(a, b wire.Settings) bool {
	return a.Written < b.Written || a.Written == b.Written && a.Writer < b.Writer
}
