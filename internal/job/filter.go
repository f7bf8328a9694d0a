package job

import (
	"cmp"
	"slices"
	"strings"
)

//msgp:vartuple Filter

// Filter picks jobs. A job must meet every field that is set.
type Filter struct {
	States []State
	Name   string // any part of its name or of its command, in any case
	Tenant string
	// Failures keeps the jobs in which a task has failed, timed out or been lost, whatever their own state.
	Failures bool
}

// Matches reads only a job's name, command, tenant, state and counts.
func (f *Filter) Matches(s *Status) bool {
	switch {
	case len(f.States) > 0 && !slices.Contains(f.States, s.State),
		f.Tenant != "" && f.Tenant != cmp.Or(s.Tenant, DefaultTenant),
		f.Failures && s.Counts.Failures() == 0:
		return false
	case f.Name == "":
		return true
	}
	part := fold(f.Name)
	return strings.Contains(fold(s.Name), part) || strings.Contains(fold(s.Command), part)
}

// fold goes through upper case first, since some letters have two lower ones, such as σ and ς.
// Plain ASCII has none of those, and is mostly returned as it is.
func fold(text string) string {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return strings.ToLower(strings.ToUpper(text))
		}
	}
	return strings.ToLower(text)
}

// Check says what is wrong with a filter, or nothing.
func (f *Filter) Check() string {
	switch {
	case len(f.Name) > MaxName:
		return "name: it is over 1024 bytes, which no job's is; shorten it"
	case f.Tenant != "" && CheckTenant(f.Tenant) != "":
		return "tenant: " + CheckTenant(f.Tenant)
	}
	return ""
}
