package bench

import "encoding/json"

// Live is the part of a [Report] that only a real cluster gives. Its times are in seconds.
type Live struct {
	// Passed says that every job was accepted and succeeded, and that every assertion held.
	Passed     bool        `json:"passed"`
	Assertions []Assertion `json:"assertions,omitzero"`

	// Rate is the jobs a second that were asked for, and ClosedLoop the callers, if either was.
	Rate       float64 `json:"rate,omitzero"`
	ClosedLoop int     `json:"closed_loop,omitzero"`
	Slots      int     `json:"slots"` // of the whole cluster, at the start
	Seconds    float64 `json:"seconds"`
	// Throughput is the jobs of [Report.All] a second, from the end of the warm-up to that of the last job.
	Throughput float64 `json:"throughput"`

	// Sent counts all jobs, those of the warm-up too. Cancelled is those that an early end cut short.
	Sent      int `json:"sent"`
	Cancelled int `json:"cancelled"`
	// FirstError says why the first job failed or was rejected.
	FirstError string `json:"first_error,omitzero"`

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

	Samples []Sample `json:"samples"`
	// Sweep is the steps of a sweep, in order. The rest of the report is that of the highest rate
	// that passed, or of the last step if none did.
	Sweep []*Report `json:"sweep,omitzero"`
}

// Assertion is the verdict on one of [RunConfig.Assert].
type Assertion struct {
	Text string `json:"text"`
	Held bool   `json:"held"`
	// Value is what was measured. It is nil if there were no samples, and the assertion then fails.
	Value *float64 `json:"value"`
}

// Sample is one second of a run, or what was left of the last.
type Sample struct {
	At   float64 `json:"at"`            // its end, in seconds from the start
	Rate float64 `json:"rate,omitzero"` // as in [Live]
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
