package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// recover carries out the recovery from an error in the reading, and returns nil if that can go on.
// Should the context end meanwhile, the next read tries again.
func (j *Job) recover(ctx context.Context, cause error) error {
	recovery := j.reading.Recover(now(), cause, j.where.Load().conn.handedOver.Load())
	if recovery == session.GiveUp && (j.backup == nil || !session.Unavailable(cause)) {
		return cause
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch recovery {
	case session.AwaitLeader:
		return j.awaitLeader(ctx)
	case session.Resume:
		return j.resume(ctx)
	}
	inherited, err := j.wasInherited(ctx, cause)
	switch {
	case inherited:
		return j.resume(ctx)
	case recovery == session.GiveUp:
		return cmp.Or(ctx.Err(), cause)
	case err != nil:
		return err
	}
	return j.move(ctx)
}

// wasInherited asks the home whether a job whose link was lost has an heir. A reader that was slow has missed the word of that.
func (j *Job) wasInherited(ctx context.Context, cause error) (inherited bool, err error) {
	if !session.Unavailable(cause) {
		return false, nil
	}
	at := j.where.Load()
	err = j.client.atHome(ctx, false, func(home *conn) error {
		answered, err := home.ask(ctx, &wire.GetStatus{JobID: wire.JobID(at.id)}, nil)
		if err == nil {
			_, owner := wire.SplitAddr(answered.referral())
			inherited = owner != 0 && answered.referral() != at.conn.addr
		}
		if session.Unavailable(err) && !keptForRestart(err) {
			return err
		}
		return ctx.Err()
	})
	return inherited, err
}

func (j *Job) followRequest() *wire.Follow {
	return &wire.Follow{JobID: wire.JobID(j.ID()), After: j.reading.Read(), Movable: j.backup != nil, Looking: j.opts.Looking}
}

func (j *Job) awaitLeader(ctx context.Context) error {
	followed, err := j.client.askLeader(ctx, j.followRequest(), session.Persist(job.MaxDuration, false))
	if err != nil {
		return err
	}
	j.readFrom(followed, j.ID())
	j.reading.Resumed()
	return nil
}

func (j *Job) resume(ctx context.Context) error {
	followed, refusal, err := j.client.askViaHome(ctx, j.followRequest(), j)
	switch {
	case err != nil:
		return err
	case refusal == nil:
		j.readFrom(followed, j.ID())
		j.reading.Resumed()
		j.onResumed()
		return nil
	case j.reading.NotResumed() == session.Move:
		return j.move(ctx)
	}
	return refusal
}

func (j *Job) move(ctx context.Context) error {
	var parcel *session.Parcel
	owesFiles := j.owesFiles()
	j.withBackup(func(b *session.Backup) {
		if j.tasksSend && j.tie().Streamed { // its supplier forgets a task's files at its result, and they might not all fit
			b.DropFailures()
		}
		if state, ended := b.Outcome(); ended && j.sealed {
			j.state = state
		} else {
			parcel = b.Pack(j.ID(), j.spec, !j.sealed || owesFiles)
		}
	})
	if parcel == nil {
		return nil
	}
	if !owesFiles || !session.LeaveOut(parcel, j.delivered) { // nobody has said that those files fit in a store at once
		j.delivered = j.added
	}
	parcel.Spec.Kept = slices.Collect(maps.Keys(j.kept))
	r := &wire.Move{Proofs: j.proofs}
	j.fillSubmission(&r.Submit, &parcel.Spec, parcel.Tasks)
	r.Open = r.Open || j.delivered < j.added
	r.KeyIsFree = parcel.Spec.Key == ""
	err := j.client.atHome(ctx, true, func(home *conn) (err error) {
		j.withBackup(func(b *session.Backup) { err = b.Dispatch(now(), parcel) })
		if err != nil {
			return err
		}
		r.Past = *parcel.Past // as Dispatch has brought it up to date
		return j.place(ctx, home, r, &r.Submit)
	})
	if err != nil {
		return err
	}
	j.reading.Moved(parcel.Past)
	j.catchUp()
	return nil
}

// onResumed repeats what a job that was found again may have missed. Only a caller with a backup has told it anything.
func (j *Job) onResumed() {
	at := j.where.Load()
	if j.backup == nil {
		return
	}
	if len(j.kept) > 0 {
		if err := j.changeKept(context.Background(), at, slices.Collect(maps.Keys(j.kept)), nil); err != nil {
			at.fail(job.Errorf(job.Invalid, "the data that the job was sent while it was handed over is refused: %v", err))
		}
	}
	j.delivered = j.added
	if done, ok := at.reply.(*wire.Following); ok {
		j.delivered = min(done.Tasks, j.added)
	}
	j.catchUp()
}

func (j *Job) repeatCancels() {
	var wholeJob bool
	var tasks []int
	j.withBackup(func(b *session.Backup) { wholeJob, tasks = b.Cancels() })
	at := j.where.Load()
	if wholeJob {
		at.conn.link.Post(&wire.Cancel{JobID: wire.JobID(at.id)})
	}
	for _, index := range tasks {
		at.conn.link.Post(&wire.CancelTask{JobID: wire.JobID(at.id), Index: index})
	}
}

// needsBackup is true for a job that can move, and for an attached one that cannot, since its heir may have missed some tasks.
func (j *Job) needsBackup() bool {
	tie := j.tie()
	return tie.CanMove(&j.spec) || tie.Remote && (tie.Attached || tie.Streamed)
}

// withBackup uses the backup under its lock, if there is one.
func (j *Job) withBackup(use func(*session.Backup)) {
	if j.backup != nil {
		j.backupMu.Lock()
		defer j.backupMu.Unlock()
		use(j.backup)
	}
}

// keep adds tasks to the backup. They are encoded outside its lock, which the reader needs for each result.
func (j *Job) keep(tasks []job.Task) {
	if j.backup != nil && len(tasks) > 0 {
		j.tasksSend = j.tasksSend || len(j.cargoOf(nil, tasks).manifests) > 0
		batch := session.NewBatch(tasks)
		j.withBackup(func(b *session.Backup) { b.Keep(batch) })
	}
}
