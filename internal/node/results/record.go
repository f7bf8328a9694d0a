package results

import (
	"cmp"
	"slices"
	"time"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// stage is how far a record has come. It only moves forward.
type stage uint8

const (
	// running lasts until the core reports the job's end, which Store.End takes.
	running stage = iota
	// ended lasts while the job has followers. Until then it is not known which shelf it goes on.
	ended
	// shelved lasts until the job is archived or forgotten.
	shelved
	// archived is also the stage of a record that is read back from an archive.
	archived
	// forgotten records are known only to their last followers.
	forgotten
)

// Record is what the shell keeps of a job: its results, and who reads them. It is the job's Tag.
type Record struct {
	job       *core.Job
	stage     stage
	weight    int // the bytes that it counts as while it runs
	submitted proto.Time
	endedAt   proto.Time
	deadline  time.Duration // as submitted, if the job has moved here with less
	resumed   *Standing     // of a durable job that ended under an earlier leader
	lost      *job.Error    // set once the scheduler has given the job up
	// awaitsCaller says that the job is attached, and has been handed over ahead of its caller. No task starts meanwhile.
	awaitsCaller bool
	leased       bool       // it was handed over from under an HTTP request
	callerDue    proto.Time // when it is given up for want of its caller, or zero
	// promised says that it is kept even if it was read: its caller chose its key, or may fetch its files later.
	promised bool
	sent     bool // it may have been sent files or shared data
	returned bool // some of its tasks have returned files
	commands bool // some of its tasks are
	// storedOutput says that the store may have some of its results or files, or an attempt's output.
	storedOutput bool

	log       job.Log
	spill     spillState
	chunks    []*wire.Chunk // that came while it awaited its caller
	read      int           // the most results that anyone has been sent who does not only look
	given     int           // how many its submitter was sent
	followers []*follower
	streamTo  *follower
	dirty     bool // it is in its store's list of changed records

	storedResults bool // its readers fetch the output or the files of some results from the store
}

// NewRecord makes the record of a job that is about to start. The past is nil unless the job moves
// here, and then numbers its results on from those that were read.
func NewRecord(spec *job.Spec, past *job.Past, weight int, keyed bool) *Record {
	r := &Record{weight: weight, promised: keyed, sent: len(spec.Send)+len(spec.Kept) > 0 || spec.SharedBlob != nil}
	if past != nil {
		r.read, r.deadline = past.Ended(), spec.Deadline
		r.log = job.Log{Count: r.read}
	}
	return r
}

// Of is a job's record.
func Of(j *core.Job) *Record { return j.Tag.(*Record) }

// begin ties a new record to the job that the core has accepted.
func (r *Record) begin(j *core.Job, submitted proto.Time) { r.job, r.submitted = j, submitted }

// add retains the result of a task of a running job.
func (r *Record) add(result *job.Result) {
	r.storedResults = r.storedResults || result.Process != nil && result.Process.Stored
	r.storedOutput = r.storedOutput || r.commands && leavesOutput(&r.job.Spec, result)
	if result.Made != nil && result.Made.Files != nil {
		r.returned, r.storedOutput, r.storedResults = true, true, true
		r.promised = r.promised || !r.awaitsCaller && !slices.ContainsFunc(r.followers, func(to *follower) bool { return to.Attached })
	}
	r.log.Append(result, r.job.Counts.Total)
}

// Results counts those that the job has had.
func (r *Record) Results() int { return r.log.Count }

// NoteStored says that the job's holder is given something.
func (r *Record) NoteStored() { r.storedOutput = true }

// NoteSent says that the job is sent something apart from its tasks.
func (r *Record) NoteSent() { r.sent = true }

// needsSent reports whether some task may yet run, in the job or in a retry.
func (r *Record) needsSent() bool {
	return r.stage == running || r.lost == nil && r.job.Spec.Retriable(&r.job.Counts)
}

// leavesOutput reports whether a command's task may have output that its result does not carry.
func leavesOutput(spec *job.Spec, result *job.Result) bool {
	if p := result.Process; p != nil {
		return p.Stored || result.Attempt > 1 || spec.Races()
	}
	return result.Attempt > 0
}

// Takes notes tasks that the job is given.
func (r *Record) Takes(tasks []job.Task) {
	for i := range tasks {
		t := &tasks[i]
		r.commands, r.sent = r.commands || t.Command != nil, r.sent || t.Overrides != nil && len(t.Overrides.Send) > 0
	}
}

// delivered reports whether an ended job has nothing more to give: its caller waited and got all of it, or it is lost.
func (r *Record) delivered() bool {
	return r.lost != nil || r.expendable() && r.given == r.log.Count && r.job.Spec.Key == "" && !r.storedOutput
}

// expendable reports whether an ended job was read, and nobody was promised more.
// A retry must last as long as its job, since the next retry goes on from it.
func (r *Record) expendable() bool {
	return r.read == r.log.Count && !r.promised && !r.job.Spec.Durable && r.job.Spec.Retain == 0 && r.job.Spec.Origin == nil
}

// end follows a running job's last result.
func (r *Record) end(now proto.Time) {
	r.stage, r.endedAt, r.awaitsCaller, r.chunks = ended, max(now, r.submitted), false, nil
}

// shelve follows the last follower of a job that has ended.
func (r *Record) shelve() { r.stage = shelved }

// archive follows the writing of an archive that has the job.
func (r *Record) archive() { r.stage = archived }

// forget follows its store's letting go of it.
func (r *Record) forget() { r.stage = forgotten }

func (r *Record) addFollower(to *follower) {
	r.followers = append(r.followers, to)
	if to.Streamed {
		r.streamTo = to
	}
}

func (r *Record) removeFollower(to *follower) {
	r.followers = slices.DeleteFunc(r.followers, func(other *follower) bool { return other == to })
	if len(r.followers) == 0 {
		r.followers = nil
	}
	if to.submitter {
		r.given = to.cursor.Next
	}
	if r.streamTo == to {
		r.streamTo = nil
	}
}

// take gives a follower its next encoded results, which then count as read unless it only looks.
func (r *Record) take(to *follower) []byte {
	from := &r.log
	if to.loaded != nil {
		from = to.loaded
	}
	encoded := from.Read(&to.cursor)
	if to.cursor.Next >= from.Count {
		to.loaded = nil
	}
	if len(encoded) > 0 && !to.Looking {
		r.read = max(r.read, to.cursor.Next)
	}
	return encoded
}

// Job is the job in the core.
func (r *Record) Job() *core.Job { return r.job }

// Spec is the job as it was submitted.
func (r *Record) Spec() job.Spec {
	spec := r.job.Spec
	spec.Deadline = cmp.Or(r.deadline, spec.Deadline)
	return spec
}

// Submitted is when the job was accepted.
func (r *Record) Submitted() proto.Time { return r.submitted }

// Lost is what to tell those who ask after a job that was given up, and nil for any other.
func (r *Record) Lost() *job.Error { return r.lost }

// AwaitsCaller reports whether an attached job that was handed over has yet to be followed here.
func (r *Record) AwaitsCaller() bool { return r.awaitsCaller }

// retained is the bytes that a job holds once it has ended.
func (r *Record) retained() int {
	return r.log.Bytes + r.job.Outline.Bytes + len(r.job.Setbacks.Data) + len(r.job.Spec.Shared)
}

// Standing is where a job keeps together, and what it has spent.
type Standing struct {
	Site  string
	Sited bool // whether a site was chosen
	Spent float64
}

// Standing is the job's.
func (r *Record) Standing() Standing {
	if r.resumed != nil {
		return *r.resumed
	}
	site, sited := r.job.Site()
	return Standing{site, sited, r.job.Spent()}
}
