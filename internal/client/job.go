package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// OutputFunc takes a piece of an attempt's output. The data is good only during the call.
type OutputFunc = func(index, attempt int, stream job.Stream, data []byte)

// Options says how a job is tied to its caller.
type Options struct {
	// Attached cancels the job if it is released or this client's link closes.
	Attached bool
	// Relayed says that the caller is at the other end of an HTTP request, and can come back for an attached job that is handed over.
	Relayed bool
	// Unread leaves the results for a later Follow. The Job is then good only for its id.
	Unread bool
	// Looking leaves the results unread although they are passed on, and their stored output where it is.
	Looking bool
	// NoWait returns job.Overloaded instead of waiting for room.
	NoWait bool
	// FreshKey says that the job's key was made up just now, so that no scheduler need be asked for it.
	FreshKey bool
	// OnOutput gets all of any output that is too large to come with its result. It implies Attached.
	OnOutput OutputFunc
	// Files supplies the manifests of Send to each scheduler that is given the job or some of its tasks.
	Files Supplier
	// OpenKept reads a blob that [OpenJob.Keep] was given, for each scheduler that lacks it.
	OpenKept func(job.Blob) (io.ReadCloser, error)
	// OnReturned fetches the files that a task has returned, before its result counts as read. So if they are lost with
	// their scheduler, the task runs again where the job moves to. It is called for several results at once, may change the
	// one that it is given, and is called again after job.Unavailable. Any other error ends the reading.
	OnReturned func(ctx context.Context, from store.Blobs, jobID string, r *job.Result) error
}

// Job is one reading of a job's results.
type Job struct {
	client *Client
	where  atomic.Pointer[placement]
	first  placement // which most jobs never leave
	spec   job.Spec
	opts   Options
	// outlivesContexts says that the job goes on after an Add whose context has ended, so it must be known whether that was taken.
	outlivesContexts bool

	backupMu sync.Mutex
	backup   *session.Backup // nil unless needsBackup

	chunks chunkCounts

	mu        sync.Mutex // held while adding, sealing and recovering
	added     int
	delivered int // how many of those its scheduler is known to have
	sealed    bool
	tasksSend bool // some have files of their own
	kept      map[job.Blob]bool
	proofs    []string // of its latest ids, under a tenant's token

	// Only the goroutine that reads the results uses these.
	reading session.Reading
	state   job.State
	result  job.Result // the one being passed on
	unpaid  int        // bytes read and not yet credited
	// endLending is set while the reader counts as waiting, which it also does between two results.
	endLending func()

	leaveOutput bool
	awaited     bool                // the scheduler waits to hear that the last stored output was fetched
	held        []*wire.Results     // from the first result on whose output or files have to be fetched
	fetched     map[int]*job.Result // some of those, by index
}

// placement is a job at one scheduler.
type placement struct {
	*call
	id string
}

// Submit returns once a scheduler has accepted the job.
func (c *Client) Submit(ctx context.Context, spec job.Spec, tasks []job.Task, opts Options) (*Job, error) {
	if len(tasks) == 0 {
		return nil, job.Errorf(job.Invalid, "job: tasks: there are none; give it at least one")
	}
	if err := job.ValidateWhole(tasks); err != nil {
		return nil, err
	}
	return (&Job{client: c, spec: spec, opts: opts, added: len(tasks), delivered: len(tasks), sealed: true}).start(ctx, tasks)
}

// Open starts an attached job whose tasks come later, by Add, until Seal.
func (c *Client) Open(ctx context.Context, spec job.Spec, opts Options) (*Job, error) {
	opts.Attached = true
	return (&Job{client: c, spec: spec, opts: opts}).start(ctx, nil)
}

func (j *Job) start(ctx context.Context, tasks []job.Task) (*Job, error) {
	if p := j.client.parent(ctx); p != nil {
		j.client.inherit(&j.spec, p.Heritage())
	}
	if err := j.spec.Validate(); err != nil {
		return nil, err
	}
	if len(j.spec.Shared) > 0 {
		j.spec.SharedBlob = new(job.BlobOf(j.spec.Shared))
	}
	j.opts.Attached = j.opts.Attached && j.spec.Key == "" // others may be waiting for a job with a key
	j.leaveOutput = j.opts.Looking
	j.reading = session.NewReading(j.tie(), &j.spec, 0)
	if j.spec.Durable {
		return j.startDurable(ctx, tasks)
	}
	if j.needsBackup() {
		j.spec.Detach()
		j.backup = &session.Backup{}
		j.keep(tasks)
	}
	r := wire.Blank[*wire.Submit]()
	defer wire.Reuse(r)
	j.fillSubmission(r, &j.spec, tasks)
	if err := j.client.atHome(ctx, !j.opts.NoWait, func(home *conn) error { return j.place(ctx, home, r, r) }); err != nil {
		return nil, err
	}
	if j.spec.Deadline > 0 || j.spec.Timing != nil {
		j.withBackup(func(b *session.Backup) { b.Accepted(now()) })
	}
	return j, nil
}

func (j *Job) startDurable(ctx context.Context, tasks []job.Task) (*Job, error) {
	if j.spec.Key == "" {
		j.spec.Nonce = rand.Text()
	}
	r := &wire.Submit{Spec: withoutShared(j.spec), Tasks: tasks, Open: !j.sealed, Unread: j.opts.Unread, Looking: j.opts.Looking}
	c := j.cargoOf(&r.Spec, tasks)
	accepted, err := j.client.askLeaderBy(ctx, r, session.Persist(session.ElectionTimeout, !j.opts.NoWait), func(leader *conn) (*call, bool, error) {
		return j.askWith(ctx, leader, c, r, nil)
	})
	if err != nil {
		return nil, err
	}
	if err := j.readAccepted(accepted); err != nil {
		return nil, err
	}
	return j, nil
}

func (j *Job) tie() session.Tie {
	return session.Tie{Remote: j.client.remote(), Submitter: !j.opts.Unread, Attached: j.opts.Attached, Streamed: j.opts.OnOutput != nil}
}

// fillSubmission gives the spec a nonce of its own, so that a move is not taken for the job that it replaces.
func (j *Job) fillSubmission(r *wire.Submit, spec *job.Spec, tasks []job.Task) {
	spec.Nonce = ""
	if j.tie().NeedsNonce(spec, tasks) {
		spec.Nonce = rand.Text()
	}
	r.Spec, r.Tasks, r.Open, r.KeyIsFree = *spec, tasks, !j.sealed, j.opts.FreshKey || spec.Key == ""
	r.Spec.Shared = nil // it goes ahead, as cargo
	r.Unread, r.Attached, r.Streamed, r.Movable = j.opts.Unread, j.opts.Attached, j.opts.OnOutput != nil, j.backup != nil
	r.Looking, r.Relayed = j.opts.Looking, j.opts.Relayed
}

// maxReferrals bounds the search for a key, which schedulers may be claiming from each other just then.
const maxReferrals = 16

// place offers the job to a scheduler, and to the one that has its key if that is another.
// The request is r itself, or the Move that r is a part of.
func (j *Job) place(ctx context.Context, s *conn, request wire.Request, r *wire.Submit) error {
	c := j.cargoOf(&r.Spec, r.Tasks)
	for range maxReferrals {
		accepted, sent, err := j.askWith(ctx, s, c, request, j)
		s.leaving.Store(errors.Is(err, job.Unavailable))
		inDoubt := sent && session.Unavailable(err) && s.failure() != nil // this scheduler may have taken the job
		r.KeyIsFree = r.KeyIsFree && !inDoubt
		switch {
		case inDoubt:
			return session.Unanswered(&r.Spec, err)
		case err != nil:
			return err
		case accepted.referral() == "":
			return j.readAccepted(accepted)
		}
		holder := accepted.referral()
		s, err = j.client.connTo(ctx, holder)
		if err != nil {
			return job.Errorf(job.Unavailable, "job: the scheduler at %s has it already, or another with its key, and cannot be reached: %v", holder, err)
		}
	}
	return job.Errorf(job.Unavailable, "job: key: the schedulers have yet to agree on whose it is; try again")
}

func (j *Job) readAccepted(c *call) error {
	accepted, ok := c.reply.(*wire.Accepted)
	if !ok {
		return wrongReply(c.reply)
	}
	if accepted.Proof != "" {
		j.proofs = append(j.proofs[max(0, len(j.proofs)-job.MaxFormer+1):], accepted.Proof)
	}
	j.readFrom(c, accepted.Job)
	return nil
}

func (j *Job) readFrom(c *call, id string) {
	at := &j.first
	if j.where.Load() != nil {
		at = new(placement)
	}
	*at = placement{c, id}
	j.where.Store(at)
	j.unpaid = 0
}

// Follow reads the results of any scheduler's job, passing over so many first.
func (c *Client) Follow(ctx context.Context, id string, after int) (*Job, error) {
	followed, err := c.askOwner(ctx, &wire.Follow{JobID: wire.JobID(id), After: after})
	if err != nil {
		return nil, err
	}
	j := &Job{client: c, reading: session.NewReading(session.Tie{Remote: c.remote()}, &job.Spec{Durable: Durable(id)}, after)}
	j.readFrom(followed, id)
	return j, nil
}

// ID names the job across the cluster. It changes if the job moves to another scheduler.
func (j *Job) ID() string { return j.where.Load().id }

// Add appends tasks to an open job: all of them, or none.
func (j *Job) Add(ctx context.Context, tasks []job.Task) error {
	_, err := j.append(ctx, tasks)
	return err
}

func (j *Job) append(ctx context.Context, tasks []job.Task) (first int, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	first = j.added
	if err := job.ValidateTasks(first, tasks); err != nil {
		return 0, err
	}
	j.keep(tasks)
	if j.delivered < first { // they must not overtake those
		j.added += len(tasks)
		return first, nil
	}
	safe, err := j.add(ctx, j.where.Load(), tasks)
	if err == nil {
		j.delivered += len(tasks)
	}
	if safe { // if they have not arrived, the reader takes them to the next scheduler
		j.added += len(tasks)
		return first, nil
	}
	j.withBackup(func(b *session.Backup) { b.Forget(first) })
	return 0, err
}

// Seal says that an open job has no more tasks.
func (j *Job) Seal() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealed = true
	if at := j.where.Load(); j.delivered == j.added {
		at.conn.link.Post(&wire.Seal{Job: at.id})
	}
}

// Cancel ends the unfinished tasks. Their results still come, unless the scheduler dies.
func (j *Job) Cancel(ctx context.Context) error {
	j.withBackup((*session.Backup).Abandon)
	at := j.where.Load()
	answered, err := at.conn.ask(ctx, &wire.Cancel{JobID: wire.JobID(at.id)}, nil)
	if session.Unavailable(err) || err == nil && answered.referral() != "" {
		_, err = j.client.Cancel(ctx, at.id)
	}
	return err
}

// CancelTask ends one task, wherever the job has moved.
func (j *Job) CancelTask(ctx context.Context, index int) error {
	noted := false
	j.withBackup(func(b *session.Backup) { noted = b.NoteCancel(index) })
	_, err := j.client.CancelTask(ctx, j.ID(), index)
	if noted && errors.Is(err, job.JobLost) {
		return nil // the next scheduler will cancel it
	}
	return err
}

// Release stops the results coming. It is not needed after io.EOF.
func (j *Job) Release() {
	j.withBackup((*session.Backup).Abandon)
	j.where.Load().release()
}

// Delivered reports whether all of the results have arrived, so that there is nothing to release.
func (j *Job) Delivered() bool { return !j.where.Load().open() }

// State is the job's final state, once Next has returned io.EOF.
func (j *Job) State() job.State { return j.state }
