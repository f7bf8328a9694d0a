package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A setting that is set while the cluster runs is kept in the charter, under setting/NAME or setting/NAME/TENANT.
// It holds over the record that the cluster was founded with, and so over any flag.
const (
	keyPrefix = "setting/"

	reserveName = "reserve"
	cutoffName  = "cutoff"
	weightName  = "tenant-weight"
	capName     = "tenant-cap"

	// unset takes a change back.
	unset = "unset"

	maxChangedTenants = 1000
)

// setting is one of those that can change.
type setting struct{ name, tenant string }

func settingAt(key string) (s setting) {
	s.name, s.tenant, _ = strings.Cut(strings.TrimPrefix(key, keyPrefix), "/")
	return s
}

func (s setting) key() string {
	if s.tenant == "" {
		return keyPrefix + s.name
	}
	return keyPrefix + s.name + "/" + s.tenant
}

// argument is what follows its flag, to give it a value.
func (s setting) argument(value string) string {
	if s.tenant == "" {
		return value
	}
	return s.tenant + "=" + value
}

// set takes a value as users write it. It changes nothing if that is not valid.
func (s setting) set(in *proto.Settings, value string) error {
	refuse := func(remedy string) error {
		return job.Errorf(job.Invalid, "%s: %.100q is not valid; write %s, or %s", strings.TrimSpace(s.name+" "+s.tenant), value, remedy, unset)
	}
	number, tenant := job.LabelNumber(value), in.Tenants[s.tenant]
	switch s.name {
	case reserveName:
		if value == "auto" {
			number = proto.DefaultReserve
		} else if !validReserve(number) {
			return refuse("a fraction of the slots, of at least 0 and under 1, or auto")
		}
		in.Reserve, in.ReserveGiven = number, value != "auto"
		return nil
	case cutoffName:
		cutoff, err := job.ParseDuration(value)
		if value == "auto" {
			cutoff = 0
		} else if err != nil || cutoff <= 0 || cutoff > job.MaxDuration {
			return refuse("a duration like 5s, above 0 and up to a year, or auto")
		}
		in.Cutoff = cutoff
		return nil
	case weightName:
		if !validWeight(number) {
			return refuse(weightRange)
		}
		tenant.Weight = number
	case capName:
		if value == "none" {
			number = 0
		} else if !validCap(number) {
			return refuse(capRange + ", or none")
		}
		tenant.Cap = number
	default: // of a later release
		return nil
	}
	if !in.Policy.Pooled {
		return noShares(in.Policy.Name)
	}
	in.Tenants[s.tenant] = tenant
	if cmp.Or(tenant.Weight, 1) == 1 && tenant.Cap == 0 {
		delete(in.Tenants, s.tenant)
	}
	return nil
}

// of is its value, in the one way to write that.
func (s setting) of(in *proto.Settings) string {
	tenant := in.Tenants[s.tenant]
	switch {
	case s.name == reserveName && in.ReserveGiven:
		return textOf(in.Reserve)
	case s.name == cutoffName && in.Cutoff > 0:
		return in.Cutoff.String()
	case s.name == weightName:
		return textOf(cmp.Or(tenant.Weight, 1))
	case s.name == capName && tenant.Cap > 0:
		return textOf(tenant.Cap)
	case s.name == capName:
		return "none"
	}
	return "auto"
}

func textOf(number float64) string { return strconv.FormatFloat(number, 'g', -1, 64) }

// InForce is the settings of a valid founding record, with the changes in the charter.
func InForce(founding wire.Settings, changes *charter.Record) *proto.Settings {
	in, _ := Parse(founding)
	for _, e := range changes.Under(keyPrefix) {
		_ = settingAt(e.Key).set(&in, e.Value) // a tenant's waits for a policy that has shares
	}
	return &in
}

// Amendments checks a request, and gives what to write to the charter.
func Amendments(m *wire.SetConfig, founding wire.Settings, changes *charter.Record) (map[string]string, error) {
	asked := map[setting]string{{name: reserveName}: m.Reserve, {name: cutoffName}: m.Cutoff}
	maps.DeleteFunc(asked, func(_ setting, value string) bool { return value == "" })
	for name, values := range map[string]map[string]string{weightName: m.Weights, capName: m.Caps} {
		for tenant, value := range values {
			if problem := job.CheckTenant(tenant); problem != "" {
				return nil, job.Errorf(job.Invalid, "%s: %s", name, problem)
			}
			asked[setting{name, tenant}] = value
		}
	}
	if len(asked) == 0 {
		return nil, job.Errorf(job.Invalid, "no setting is named; give a tenant's cap or weight, the reserve or the cutoff")
	}
	in, amendments := InForce(founding, changes), map[string]string{}
	tenantsBefore := len(in.Tenants)
	for _, s := range sorted(asked) {
		if asked[s] != unset {
			if err := s.set(in, asked[s]); err != nil {
				return nil, err
			}
			amendments[s.key()] = s.of(in)
		} else if changes.Get(s.key()) != "" {
			amendments[s.key()] = ""
		}
	}
	if len(in.Tenants) > max(maxChangedTenants, tenantsBefore) {
		return nil, job.Errorf(job.TooLarge, "over %d tenants would have a weight or a cap; unset some, which then have weight 1 and no cap", maxChangedTenants)
	}
	return amendments, nil
}

func sorted(values map[setting]string) []setting {
	return slices.SortedFunc(maps.Keys(values), func(a, b setting) int { return cmp.Compare(a.key(), b.key()) })
}

// Describe is the settings in force, for users.
func Describe(founding wire.Settings, changes *charter.Record) *wire.Config {
	in := InForce(founding, changes)
	config := &wire.Config{Policy: in.Policy.Name, Cutoff: in.Cutoff, Weights: map[string]float64{}, Caps: map[string]float64{}}
	if in.ReserveGiven {
		config.Reserve = &in.Reserve
	}
	for name, tenant := range in.Tenants {
		if cmp.Or(tenant.Weight, 1) != 1 {
			config.Weights[name] = tenant.Weight
		}
		if tenant.Cap > 0 {
			config.Caps[name] = tenant.Cap
		}
	}
	for _, e := range changes.Under(keyPrefix) {
		s := settingAt(e.Key)
		config.Changes = append(config.Changes, wire.ConfigChange{Name: s.name, Tenant: s.tenant, Value: e.Value, At: e.Written.UnixNano()})
	}
	return config
}

// values is the given settings that can change, as [setting.of] writes them.
func (g Given) values() map[setting]string {
	values := map[setting]string{}
	if g.Reserve != nil {
		values[setting{name: reserveName}] = textOf(*g.Reserve)
	}
	if cutoff := (setting{name: cutoffName}); g.Cutoff != nil {
		values[cutoff] = cutoff.of(&proto.Settings{Cutoff: *g.Cutoff})
	}
	for name, numbers := range map[string]map[string]float64{weightName: g.TenantWeights, capName: g.TenantCaps} {
		for tenant, number := range numbers {
			values[setting{name, tenant}] = textOf(number)
		}
	}
	return values
}

// Overruled says, of each given setting that has since been set to something else, what holds.
func (g Given) Overruled(changes *charter.Record) (remarks []string) {
	given := g.values()
	for _, s := range sorted(given) {
		if changed := changes.Get(s.key()); changed != "" && changed != given[s] {
			remarks = append(remarks, fmt.Sprintf("--%s %s has no effect, since `harrier config set` has made that %s", s.name, s.argument(given[s]), changed))
		}
	}
	return remarks
}

// Contradiction is an error if a given setting differs from a valid founding record's, and the charter does not settle that.
func (g Given) Contradiction(founding wire.Settings, changes *charter.Record) error {
	if g.Policy != "" && g.Policy != founding.Policy {
		return job.Errorf(job.Invalid, "policy: this scheduler was given %s, but the cluster has %s; "+
			"leave --policy out, or stop all the schedulers and start them with the new value", g.Policy, founding.Policy)
	}
	in, given := InForce(founding, changes), g.values()
	in.ReserveGiven = in.ReserveGiven || !in.Policy.Lends // the two differ only where workers lend
	for _, s := range sorted(given) {
		if has := s.of(in); has != given[s] && changes.Get(s.key()) == "" {
			return job.Errorf(job.Invalid, "%s: this scheduler was given %s, but the cluster has %s; leave it out, or first run `harrier config set --%[1]s %[2]s`",
				s.name, s.argument(given[s]), s.argument(has))
		}
	}
	return nil
}
