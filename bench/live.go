package bench

import "encoding/json"

// Live is the part of a [Report] that only a real cluster gives. Its times are in seconds.
type Live struct {
	// Passed says that the run went to its end, that every assertion held, and that every job
	// succeeded unless an assertion on errors covers it.
	Passed     bool        `json:"passed"`
	Assertions []Assertion `json:"assertions,omitzero"`
	// Stopped says why the run ended early, if it did.
	Stopped string `json:"stopped,omitzero"`
	// Generators is how many files [Merge] read, and Warnings what it found amiss between them.
	Generators int      `json:"generators,omitzero"`
	Warnings   []string `json:"warnings,omitzero"`

	// Rate is the jobs a second that were asked for, and ClosedLoop the callers, if either was. Stages start from them.
	Rate       float64 `json:"rate,omitzero"`
	ClosedLoop int     `json:"closed_loop,omitzero"`
	Slots      int     `json:"slots"` // of the whole cluster, at the start
	Seconds    float64 `json:"seconds"`
	// Throughput is the successes in [Report.All] a second, from the end of the warm-up to that of the run.
	Throughput float64 `json:"throughput"`

	// Sent counts all jobs, those of the warm-up too. Cancelled is those that an early end cut short.
	Sent      int `json:"sent"`
	Cancelled int `json:"cancelled"`
	// FirstError says why the first job failed or was rejected.
	FirstError string `json:"first_error,omitzero"`
	// ErrorRate is the jobs that failed or were rejected, as a fraction of all that were sent and not cancelled.
	ErrorRate float64   `json:"error_rate"`
	Failures  []Failure `json:"failures,omitzero"`

	// Mix divides the jobs by name, and Stages by the stage in which they were due. A jump has no entry.
	Mix    []Part `json:"mix,omitzero"`
	Stages []Part `json:"stages,omitzero"`

	// These four add up to each job's response time. Lag is from when it was due until it was sent.
	// Running is the run of the task that ended last. Queueing is the rest of that task's time since
	// acceptance: its wait for a slot, and the messages between scheduler and worker, which a result
	// does not tell apart. Scheduling is what remains: submitting, admission and the results' way back.
	Lag        Summary `json:"lag"`
	Scheduling Summary `json:"scheduling"`
	Queueing   Summary `json:"queueing"`
	Running    Summary `json:"running"`
	// Behind says that the generator sent jobs late enough to distort the response times.
	Behind bool `json:"behind"`

	// Samples has each second, or the last 86,400 of a longer run.
	Samples []Sample `json:"samples"`
	// Sweep is the steps of a sweep, in order. The rest of the report is that of the highest rate
	// that passed, or of the last step if none did.
	Sweep []*Report `json:"sweep,omitzero"`
}

// Part is some of a run's jobs. As for the whole, only Times and Throughput leave out the warm-up.
type Part struct {
	Name      string  `json:"name"`
	Times     Summary `json:"times"`
	Sent      int     `json:"sent"`
	Failed    int     `json:"failed"`
	Rejected  int     `json:"rejected"`
	ErrorRate float64 `json:"error_rate"`
	// Throughput of a stage is of all jobs that succeeded while it lasted, so it shows what the cluster kept up with.
	Throughput float64 `json:"throughput"`
}

// Failure counts the jobs that failed or were rejected for one cause.
type Failure struct {
	// Cause is task_failed, timeout, a code of the HTTP API such as overloaded, or other.
	Cause string `json:"cause"`
	Jobs  int    `json:"jobs"`
	First string `json:"first"` // the first one's message
}

// Unit is what a figure is measured in.
type Unit string

// The units.
const (
	Seconds       Unit = "seconds"
	JobsPerSecond Unit = "jobs_per_second"
	Fraction      Unit = "fraction"
)

// Assertion is the verdict on one of [RunConfig.Assert].
type Assertion struct {
	Text string `json:"text"`
	Held bool   `json:"held"`
	// Value is what was measured. It is nil if there were no samples, and the assertion then fails.
	Value *float64 `json:"value"`
	Unit  Unit     `json:"unit"`
	// AtLeast says that the value rests on jobs that timed out, so the true one is higher. It then breaks any upper limit.
	AtLeast bool `json:"at_least,omitzero"`
}

// Sample is one second of a run, or what was left of the last.
type Sample struct {
	At   float64 `json:"at"`            // its end, in seconds from the start
	Rate float64 `json:"rate,omitzero"` // that was asked for at its end
	// These count jobs in that second, and P50 and P99 are of those that succeeded in it.
	Sent      int     `json:"sent"`
	Succeeded int     `json:"succeeded"`
	Failed    int     `json:"failed"`
	Rejected  int     `json:"rejected"`
	P50       float64 `json:"p50"`
	P99       float64 `json:"p99"`
	// InFlight is the unfinished jobs at its end, and Busy the slots then in use, by anyone.
	// Slots is 0 if the cluster did not say in time.
	InFlight int `json:"in_flight"`
	Busy     int `json:"busy"`
	Slots    int `json:"slots"`
}

// MarshalJSON gives null for the messages of a real cluster, which a client cannot count.
func (r Report) MarshalJSON() ([]byte, error) {
	type fields Report
	if r.Live == nil {
		return json.Marshal(fields(r))
	}
	return json.Marshal(struct {
		fields
		MessagesPerTask *float64 `json:"messages_per_task"`
	}{fields: fields(r)})
}
