package job

import (
	"fmt"
	"slices"
	"time"
)

//msgp:vartuple Spec Command
//msgp:ignore Task Overrides Order

// MaxReplicas is the most attempts that a task may have at once.
const MaxReplicas = 16

// DefaultTenant has the jobs that name none.
const DefaultTenant = "default"

// Spec is what a job asks for, apart from its tasks. A zero field means "none".
type Spec struct {
	Name     string
	Estimate time.Duration // the expected run time of one task
	Timeout  time.Duration // limits one attempt
	Deadline time.Duration // runs from acceptance
	Retries  int           // extra attempts after a failure or a timeout
	Priority int           // higher goes first
	Require  []Constraint

	// WaitForWorkers accepts a job that no present worker could run.
	WaitForWorkers bool
	// MaxRunning caps the tasks that run at once.
	MaxRunning int
	// HaltAfter cancels the waiting tasks once so many have failed; HaltNow the running ones too.
	HaltAfter int
	HaltNow   bool
	// AtMostOnce ends a task as lost when it may have started, instead of running it again.
	AtMostOnce bool
	// Key makes a repeated submission answer with the first one's job, while that is retained.
	Key string
	// Durable keeps the job in the journal, so that it outlives its scheduler.
	Durable bool
	// Nonce stands in for the key of a job that has none, so that a client may send it again.
	Nonce string
	// Fingerprint is the scheduler's hash of the shared data and the tasks of a job with a key.
	Fingerprint string

	Tenant    string // empty for DefaultTenant
	Resources Resources
	// Prefer is met by a worker that meets any one of its constraints. Tasks wait for such a worker,
	// and for their soft affinities, for PreferWait.
	Prefer     []Constraint
	PreferWait time.Duration
	// Spread keeps running tasks at different values of a label; Together keeps all at one.
	Spread   Affinity
	Together Affinity
	// Shared is data for all the tasks, which each worker is sent once. It is decoded as a copy,
	// since even an empty slice of the message would keep all the tasks for as long as the job is retained.
	Shared []byte
	// Speculate gives a straggler a second attempt, in a slot that nothing else wants.
	Speculate bool
	// QoS steers the plan of a long job. It is never changed in place.
	QoS *QoS
	// Retain is how long the job is kept after its end, in place of the scheduler's default.
	Retain time.Duration
	// Command is the command line of "harrier run", by which people find the job. Unlike Name, it teaches no class.
	Command string
	// Origin is nil unless the job is a retry. Only its scheduler sets it.
	Origin *Origin
	// Yield is what its tasks give up for short ones, and for those of a higher priority. See [Spec.Yields].
	Yield string
	// Opportunistic ranks it below all other jobs, and outside its tenant's cap.
	Opportunistic bool
	// Depth is one more than that of the job whose task submitted it, if any did.
	Depth int
	// Send is manifests of the files that every task finds in its folder, and Return patterns of those that each gives back.
	Send   []Blob
	Return []string
	// SharedBlob has the data for all the tasks, once that is in a store.
	SharedBlob *Blob
	// FirstID is the id under which a job began, if it has moved since. References to its values name that.
	FirstID string
	// Kept is the blobs that an open job held for its tasks when it moved. Tasks name those in their inputs.
	Kept []Blob
	// Timing is nil unless the job has a delay or a retry delay, or comes after other jobs.
	Timing *Timing
	// Lease is nil unless the job is a gang, or a lease. It is never changed in place.
	Lease *Lease
	// Audit is nil while only the cluster's token has acted on the job, and has not cancelled it.
	Audit *Audit
	// Replicas is how many attempts of each task run at once, in branches that fail apart.
	Replicas int
}

// The values of Yield.
const (
	YieldShare   = "share"   // a task lends its slot, and goes on at the lowest priority
	YieldSuspend = "suspend" // it is stopped, and continued later
	YieldRestart = "restart" // it is ended, and runs again later
	YieldNever   = "never"
)

// Detach makes copies of the memory that a spec may share with its caller.
func (s *Spec) Detach() {
	s.Shared, s.Send, s.Return = slices.Clone(s.Shared), slices.Clone(s.Send), slices.Clone(s.Return)
	s.Require, s.Prefer, s.Resources = slices.Clone(s.Require), slices.Clone(s.Prefer), slices.Clone(s.Resources)
	for _, all := range [][]Constraint{s.Require, s.Prefer} {
		for i := range all {
			all[i].Values = slices.Clone(all[i].Values)
		}
	}
}

// Task is a command or a call of a named function.
type Task struct {
	ID        string
	Func      string
	Input     []byte
	Command   *Command
	Overrides *Overrides
	Order     *Order
}

// Command is an OS process. Its strings may hold any bytes but NUL.
type Command struct {
	Args  []string
	Env   []string // KEY=value, on top of the worker's environment
	Dir   string
	Stdin []byte `msg:",zerocopy"`
}

// Overrides replaces the job's settings for one task. A nil or zero field keeps the job's.
// A new field also goes in [Extras].
type Overrides struct {
	Estimate time.Duration
	Timeout  *time.Duration
	Retries  *int
	// An empty list lifts the job's.
	Require   []Constraint
	Resources []Amount
	Prefer    []Constraint
	// These add to the job's.
	Send   []Blob
	Return []string
	Needs  []ValueID // of tasks that have succeeded
	Slot   int       // of its job's lease
}

// Order is what a task waits for.
type Order struct {
	After []string // the ids of the tasks that must succeed first
}

// After is nil for no ids.
func After(ids ...string) *Order {
	if len(ids) == 0 {
		return nil
	}
	return &Order{ids}
}

// Size is about the number of bytes that the task takes in a frame.
func (t *Task) Size() int { return t.Msgsize() }

// TimeoutOf is the limit on one attempt of t.
func (s *Spec) TimeoutOf(t *Task) time.Duration {
	if o := t.Overrides; o != nil && o.Timeout != nil {
		return *o.Timeout
	}
	return s.Timeout
}

// RetriesOf is the number of extra attempts that t may have.
func (s *Spec) RetriesOf(t *Task) int {
	if o := t.Overrides; o != nil && o.Retries != nil {
		return *o.Retries
	}
	return s.Retries
}

// RequireOf is what a worker must meet to run t.
func (s *Spec) RequireOf(t *Task) []Constraint {
	if o := t.Overrides; o != nil && o.Require != nil {
		return o.Require
	}
	return s.Require
}

// ResourcesOf is what t holds while it runs.
func (s *Spec) ResourcesOf(t *Task) Resources {
	if o := t.Overrides; o != nil && o.Resources != nil {
		return o.Resources
	}
	return s.Resources
}

// PreferOf is where t would rather run.
func (s *Spec) PreferOf(t *Task) []Constraint {
	if o := t.Overrides; o != nil && o.Prefer != nil {
		return o.Prefer
	}
	return s.Prefer
}

// EstimateOf is the expected run time of t, or zero.
func (s *Spec) EstimateOf(t *Task) time.Duration {
	if o := t.Overrides; o != nil && o.Estimate > 0 {
		return o.Estimate
	}
	return s.Estimate
}

// Races reports whether a task may have several attempts at once.
func (s *Spec) Races() bool { return s.Speculate || s.Replicas > 1 }

// Yields is the job's Yield, or else its default.
func (s *Spec) Yields() string {
	switch {
	case s.Yield != "":
		return s.Yield
	case s.Opportunistic:
		return YieldRestart
	}
	return YieldShare
}

// SetYield reads the choice that users write.
func (s *Spec) SetYield(choice string) error {
	s.Yield = choice
	return checkYield(choice)
}

func checkYield(choice string) error {
	switch choice {
	case "", YieldShare, YieldSuspend, YieldRestart, YieldNever:
		return nil
	}
	return fmt.Errorf("%.60q is not a choice; write share, suspend, restart or never", choice)
}

// SetOnLost reads the choice that users write: retry, which is the default, or fail.
func (s *Spec) SetOnLost(choice string) error {
	if s.AtMostOnce = choice == "fail"; !s.AtMostOnce && choice != "retry" && choice != "" {
		return fmt.Errorf("%.60q is not a choice; write retry or fail", choice)
	}
	return nil
}
