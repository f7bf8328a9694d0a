package job

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// This file tells a repeated job from another that reuses its key.

// Difference names a field in which two jobs differ, as users write it, or is empty. It leaves the
// tasks and the shared data to their Fingerprint, since those are not kept once a job has ended.
func (s *Spec) Difference(other *Spec) string {
	for _, field := range []struct {
		name string
		same bool
	}{
		{"name", s.Name == other.Name},
		{"estimate", s.Estimate == other.Estimate},
		{"timeout", s.Timeout == other.Timeout},
		{"deadline", s.Deadline == other.Deadline},
		{"retries", s.Retries == other.Retries},
		{"delay", s.Times().Delay == other.Times().Delay},
		{"retry_delay", s.Times().firstPause() == other.Times().firstPause()},
		{"after", slices.Equal(s.Times().AfterJobs, other.Times().AfterJobs)},
		{"priority", s.Priority == other.Priority},
		{"require", sameConstraints(s.Require, other.Require)},
		{"wait_for_workers", s.WaitForWorkers == other.WaitForWorkers},
		{"max_running", s.MaxRunning == other.MaxRunning},
		{"halt", s.HaltAfter == other.HaltAfter && s.HaltNow == other.HaltNow},
		{"on_lost", s.AtMostOnce == other.AtMostOnce},
		{"tenant", cmp.Or(s.Tenant, DefaultTenant) == cmp.Or(other.Tenant, DefaultTenant)},
		{"resources", slices.Equal(s.Resources, other.Resources)},
		{"prefer", sameConstraints(s.Prefer, other.Prefer)},
		{"prefer_wait", s.PreferWait == other.PreferWait},
		{"spread", s.Spread == other.Spread},
		{"together", s.Together == other.Together},
		{"replicas", s.Replicas == other.Replicas},
		{"speculate", s.Speculate == other.Speculate},
		{"retain", s.Retain == other.Retain},
		{"qos", *cmp.Or(s.QoS, &QoS{}) == *cmp.Or(other.QoS, &QoS{})},
		{"send", slices.Equal(s.Send, other.Send)},
		{"return", slices.Equal(s.Return, other.Return)},
		{"shared", *cmp.Or(s.SharedBlob, &Blob{Size: -1}) == *cmp.Or(other.SharedBlob, &Blob{Size: -1})},
		{"opportunistic", s.Opportunistic == other.Opportunistic},
		{"yield", s.Yields() == other.Yields()},
		{"gang", *cmp.Or(s.Lease, &Lease{}) == *cmp.Or(other.Lease, &Lease{})},
	} {
		if !field.same {
			return field.name
		}
	}
	return ""
}

// sameConstraints ignores their order, which for a map is the whim of the caller's language.
func sameConstraints(a, b []Constraint) bool {
	set := func(all []Constraint) map[string]bool {
		encoded := map[string]bool{}
		for _, c := range all {
			encoded[string(appendConstraint(nil, c))] = true
		}
		return encoded
	}
	return maps.Equal(set(a), set(b))
}

// Fingerprint is a hash of a job's shared data and tasks. Data folders hold it, so it has an
// encoding of its own that must never change. A field that is new to Task goes after the others,
// with its name, and only when it is set.
func Fingerprint(shared []byte, tasks []Task) string {
	hash := sha256.New()
	hash.Write(shared)
	var encoded []byte
	for i := range tasks {
		encoded = appendTask(encoded[:0], &tasks[i])
		hash.Write(encoded)
	}
	return string(hash.Sum(nil))
}

func appendTask(b []byte, t *Task) []byte {
	b = msgp.AppendString(msgp.AppendArrayHeader(b, 5), t.ID)
	b = msgp.AppendBytes(msgp.AppendString(b, t.Func), t.Input)
	b = appendOptional(b, t.Command, appendCommand)
	if !t.hasExtras() {
		return msgp.AppendNil(b)
	}
	return appendExtras(b, t.extras())
}

func appendCommand(b []byte, c Command) []byte {
	b = appendList(msgp.AppendArrayHeader(b, 4), c.Args, msgp.AppendString)
	b = appendList(b, c.Env, msgp.AppendString)
	return msgp.AppendBytes(msgp.AppendString(b, c.Dir), c.Stdin)
}

func appendExtras(b []byte, o Extras) []byte {
	b = msgp.AppendDuration(msgp.AppendArrayHeader(b, 7), o.Estimate)
	b = appendOptional(b, o.Timeout, msgp.AppendDuration)
	b = appendOptional(b, o.Retries, msgp.AppendInt)
	b = appendListOrNil(b, o.Require, appendConstraint)
	b = appendListOrNil(b, o.Resources, appendAmount)
	b = appendListOrNil(b, o.Prefer, appendConstraint)
	b = appendList(b, o.After, msgp.AppendString)
	b = appendIfAny(b, "send", o.Send, func(b []byte, blob Blob) []byte {
		return msgp.AppendInt64(msgp.AppendBytes(b, blob.Ref[:]), blob.Size)
	})
	b = appendIfAny(b, "return", o.Return, msgp.AppendString)
	if o.Slot != 0 {
		b = msgp.AppendInt(msgp.AppendString(b, "slot"), o.Slot)
	}
	return appendIfAny(b, "needs", o.Needs, func(b []byte, id ValueID) []byte {
		return msgp.AppendString(msgp.AppendString(msgp.AppendInt(b, id.Index), id.ID), id.Name)
	})
}

func appendIfAny[T any](b []byte, name string, list []T, add func([]byte, T) []byte) []byte {
	if len(list) == 0 {
		return b
	}
	return appendList(msgp.AppendString(b, name), list, add)
}

func appendConstraint(b []byte, c Constraint) []byte {
	b = msgp.AppendUint8(msgp.AppendString(msgp.AppendArrayHeader(b, 4), c.Label), uint8(c.Op))
	return msgp.AppendFloat64(appendList(b, c.Values, msgp.AppendString), c.Number)
}

func appendAmount(b []byte, a Amount) []byte {
	b, _ = a.MarshalMsg(b) // it cannot fail
	return b
}

func appendOptional[T any](b []byte, value *T, add func([]byte, T) []byte) []byte {
	if value == nil {
		return msgp.AppendNil(b)
	}
	return add(b, *value)
}

func appendListOrNil[T any](b []byte, list []T, add func([]byte, T) []byte) []byte {
	if list == nil {
		return msgp.AppendNil(b)
	}
	return appendList(b, list, add)
}

func appendList[T any](b []byte, list []T, add func([]byte, T) []byte) []byte {
	b = msgp.AppendArrayHeader(b, uint32(len(list)))
	for _, item := range list {
		b = add(b, item)
	}
	return b
}
