package scheduler

import (
	"cmp"
	"slices"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// maxLiveBytes is the limit on the weight of the accepted jobs that have not ended.
const maxLiveBytes = 2 << 30

func weigh(tasks []job.Task) (bytes int) {
	for i := range tasks {
		bytes += tasks[i].Size() + results.TaskOverhead
	}
	return bytes
}

// intake decides which jobs an owner takes, and starts them.
type intake struct {
	node     *daemon.Node
	core     *core.Scheduler
	out      *core.Outbox
	store    *results.Store
	feed     *results.Feed
	archiver *results.Archiver
	recaller *results.Recaller
	cluster  *cluster
	dialler  *dialler
	clients  *clients
	keys     *keyClaims
	tally    *tally
	blobs    *blobs
	sleep    *sleep
	passage  *passage
	maxJobs  int
}

// submission is a client's Submit or Move.
type submission struct {
	*wire.Submit
	past     *job.Past // of a Move
	call     call
	keyed    bool      // its caller chose its key
	shared   []byte    // the bytes of its SharedBlob, if they have come inline
	retrying *retrying // nil unless it is a retry
}

// needsStore is false for a job that is under way already, and for output that a client takes as it comes.
// One that has been loaded was let in before its own blobs counted.
func (sub submission) needsStore() bool {
	return sub.past == nil && !sub.call.isLoaded() &&
		(!sub.Streamed && hasCommand(sub.Tasks) || sub.bringsBlobs() || returns(&sub.Spec, sub.Tasks))
}

func hasCommand(tasks []job.Task) bool {
	return slices.ContainsFunc(tasks, func(t job.Task) bool { return t.Command != nil })
}

func (in *intake) submit(now proto.Time, sub submission) {
	tasks, err := sub.call.client.parts.join(sub.Ref, sub.Tasks)
	if err != nil {
		in.answer(sub, failed(err))
		return
	}
	sub.Tasks, sub.shared = tasks, takeOutShared(&sub.Spec)
	if sub.Spec.Key != "" {
		sub.Spec.Fingerprint = job.Fingerprint(nil, tasks)
		sub.keyed = !sub.KeyIsFree
	}
	in.recallAndTake(now, sub)
}

// recallAndTake first looks in the archives for a job with the same key, if one may be there.
func (in *intake) recallAndTake(now proto.Time, sub submission) {
	q := archive.Query{Key: results.KeyOf(&sub.Spec)}
	if mayRepeat := sub.keyed || sub.Spec.Durable || !sub.KeyIsFree; q.Key != "" && mayRepeat && in.recaller.Needs(q) {
		in.takeAfterRecall(now, sub, q)
		return
	}
	in.answer(sub, in.take(now, sub))
}

func (in *intake) takeAfterRecall(now proto.Time, sub submission, q archive.Query) {
	sub.call.awaitRecall(now, in.recaller, q, func(now proto.Time) wire.Reply {
		in.answer(sub, in.take(now, sub))
		return nil
	})
}

func (in *intake) answer(sub submission, reply wire.Reply) {
	if refusal, ok := reply.(*wire.Failed); ok && sub.past == nil {
		in.tally.countRefusal(&refusal.Error)
	}
	sub.call.answer(reply)
}

// take starts a job, unless it is refused or its key may belong to an earlier one. It returns nil
// if it has arranged for the reply.
func (in *intake) take(now proto.Time, sub submission) wire.Reply {
	key := results.KeyOf(&sub.Spec)
	if first := in.store.WithKey(key); first != nil && in.cluster.phase != leaving {
		return in.repeat(now, sub, first)
	}
	weight := weigh(sub.Tasks)
	if err := in.admit(sub, weight); err != nil {
		return failed(err)
	}
	if sub.bringsBlobs() && !sub.call.isLoaded() { // before the claim, which holds only for the step in which it ends
		in.loadFor(sub, sub.retrying.jobID())
		return nil
	}
	if key != "" && !sub.KeyIsFree && !sub.Spec.Durable {
		rivals := in.keys.rivals(now)
		if len(rivals) > 0 {
			in.keys.claim(sub, rivals, in.afterClaim)
			return nil
		}
		if err := in.cluster.notices.refuseKey(key); err != nil {
			return failed(err)
		}
	}
	passes := sub.Open || sub.past != nil && sub.Streamed
	var sent [][]job.Blob
	if passes {
		sent = sub.sendsByIndex()
	}
	rec, err := in.start(now, sub, weight)
	if err != nil {
		return failed(err)
	}
	if sub.Spec.Durable && sub.call.isLoaded() {
		in.secure(sub, rec, func(now proto.Time) wire.Reply { return in.acceptAgain(now, sub, rec) }) // others may have read some results by then
		return nil
	}
	if passes {
		in.passage.begin(rec.Job(), in.store.ID(rec))
	}
	if sub.past != nil {
		in.recoverReturned(rec, sub.past)
		in.core.KeepBlobs(rec.Job(), sub.Spec.Kept, nil, in.out)
	}
	cargo := sub.call.takeCargo()
	if cargo != nil {
		in.passage.claimFirst(rec.Job(), cargo, sent)
		in.passage.onAdded(rec.Job(), 0, sent, in.hold(rec, cargo, nil))
		sub.call.dropLoad()
	}
	reply := in.accept(now, sub, rec)
	if reply == nil && sub.past == nil && key == "" && cargo == nil { // it has waited nowhere, so nothing else has it
		wire.Reuse(sub.Submit)
	}
	return reply
}

// accept is the reply for a job that has started, unless that goes with its results.
func (in *intake) accept(now proto.Time, sub submission, rec *results.Record) wire.Reply {
	if sub.retrying != nil {
		return &wire.JobStatus{Status: in.store.Status(now, rec)}
	}
	if !sub.Unread {
		attached := sub.Attached || sub.Streamed || sub.Open
		in.feed.FollowNew(sub.call.client.reader, results.Terms{
			Ref: sub.Ref, Movable: sub.Movable, Looking: sub.Looking, Attached: attached, Streamed: sub.Streamed, Relayed: sub.Relayed,
		}, rec)
	}
	if sub.Unread || sub.Spec.Durable {
		return in.accepted(sub, rec)
	}
	in.clients.accept(sub.call, rec.Job(), in.accepted(sub, rec))
	return nil
}

func (in *intake) afterClaim(now proto.Time, sub submission, refusal wire.Reply) {
	// Only now, since a rival that has stopped meanwhile has given its notice first.
	if err := in.cluster.notices.refuseKey(results.KeyOf(&sub.Spec)); refusal == nil && err != nil {
		refusal = failed(err)
	}
	if refusal != nil {
		in.answer(sub, refusal)
		return
	}
	sub.KeyIsFree = true
	in.recallAndTake(now, sub)
}

// repeat answers a submission whose key belongs to a job of this owner.
func (in *intake) repeat(now proto.Time, sub submission, first *results.Record) wire.Reply {
	id, spec := in.store.ID(first), first.Spec()
	refuse := func(difference string) wire.Reply {
		return failed(job.Errorf(job.Invalid, "job: key: %.100q belongs to job %s, which has %s; repeat that job exactly, or choose another key",
			spec.Key, id, difference))
	}
	switch field := spec.Difference(&sub.Spec); {
	case spec.Key == "": // a nonce comes again only with the same request
	case spec.Fingerprint != sub.Spec.Fingerprint:
		return refuse("other tasks or shared data")
	case field != "":
		return refuse("another value of " + field)
	}
	switch {
	case !spec.Durable || !sub.bringsBlobs() || first.Job().State.Ended():
		return in.acceptAgain(now, sub, first)
	case sub.call.isLoaded():
		in.secure(sub, first, func(now proto.Time) wire.Reply { return in.acceptAgain(now, sub, first) })
	default: // the last leader may have died before most centrals had its blobs
		in.loadFor(sub, id)
	}
	return nil
}

// acceptAgain is the reply for a job that has started in an earlier step.
func (in *intake) acceptAgain(now proto.Time, sub submission, first *results.Record) wire.Reply {
	if sub.retrying != nil {
		return in.accept(now, sub, first)
	}
	if !sub.Unread {
		after := 0
		if sub.past != nil {
			after = sub.past.Ended()
		}
		if err := in.feed.Follow(sub.call.client.reader, results.Terms{Ref: sub.Ref, Movable: sub.Movable, Looking: sub.Looking}, first, after); err != nil {
			return failed(err)
		}
	}
	return in.accepted(sub, first)
}

func (in *intake) admit(sub submission, weight int) *job.Error {
	spec, live, liveBytes := &sub.Spec, in.store.Live(), in.store.LiveBytes()
	switch {
	case in.cluster.phase >= draining, in.sleep != nil && spec.Origin == nil: // an inherited owner lasts only as long as its jobs
		return job.Errorf(job.Unavailable, "this scheduler is shutting down; submit to another")
	case !in.node.Ready(): // until it has linked to the workers, it would call any job unschedulable
		return errNotJoined
	case spec.Durable != in.node.ID.Durable(), spec.Durable && (sub.Open || sub.Streamed || sub.Attached || sub.past != nil):
		return job.Errorf(job.Invalid, "job: durable: such a job goes whole to the journal's leader, and is tied to no caller")
	case spec.Races() && sub.Streamed:
		return job.Errorf(job.Invalid, "job: speculate, replicas: the output of two attempts at once cannot be streamed")
	case live >= in.maxJobs, live > 0 && liveBytes+weight > maxLiveBytes:
		return job.Errorf(job.Overloaded, "this scheduler holds %d unfinished jobs in %d MiB, which is its limit; try again later",
			live, liveBytes>>20)
	case in.blobs.outputs.member.Store.NearlyFull() && sub.needsStore():
		return in.blobs.outputs.nearlyFull()
	}
	err := cmp.Or(spec.Validate(), checkPrecursors(spec), job.ValidateTasks(0, sub.Tasks), in.checkFunctions(spec, 0, sub.Tasks), in.archiver.Refusal())
	if err == nil && sub.past != nil {
		err = sub.past.Validate(len(sub.Tasks))
	}
	return err
}

// start gives a job to the core and to the store.
func (in *intake) start(now proto.Time, sub submission, weight int) (*results.Record, *job.Error) {
	rec := results.NewRecord(&sub.Spec, sub.past, weight, sub.keyed)
	rec.Takes(sub.Tasks)
	whole := core.Submission{Spec: sub.Spec, Tasks: sub.Tasks, Open: sub.Open, Streamed: sub.Streamed, Gathers: true, Tag: rec, Files: sub.call.listedFiles()}
	var j *core.Job
	var err *job.Error
	if sub.past == nil {
		j, err = in.core.Submit(now, whole, in.out)
	} else {
		whole.Tasks = sub.past.Arrange(sub.Tasks)
		j, err = in.core.TakeOver(now, whole, moveOf(sub), in.out)
	}
	switch {
	case err == nil:
		in.store.Begin(now, j)
		return rec, nil
	case sub.Spec.Durable && err.Code == job.Unschedulable && in.dialler.meetsAWorker():
		// A worker says that it is ready without waiting for this owner, which gossip does not list.
		return nil, job.Errorf(job.Unavailable, "the owner of the durable jobs is still linking to a new worker; try again")
	}
	return nil, err
}

// moveOf holds commands back at a scheduler that has just started. It may stand in for the one that
// the job has left, whose workers have yet to find it, and are still stopping their commands.
func moveOf(sub submission) *core.Move {
	move := &core.Move{Past: sub.past}
	for _, id := range sub.past.Former {
		if former, number, valid := wire.ParseJobID(id); valid {
			move.Former = append(move.Former, proto.JobRef{Owner: former, Job: number})
		}
	}
	if hasCommand(sub.Tasks) {
		move.NotBefore = proto.StopTimeout // a scheduler's clock starts with it
	}
	return move
}

// add returns nil if the tasks' files must be gathered first. Then the call is answered with what again returns.
func (in *intake) add(now proto.Time, c call, rec *results.Record, tasks []job.Task, again func(proto.Time) wire.Reply) wire.Reply {
	j, loaded := rec.Job(), c.isLoaded()
	if err := cmp.Or(checkAdder(c.client.peer.Pass, &j.Spec), job.ValidateTasks(j.Counts.Total, tasks), in.checkFunctions(&j.Spec, j.Counts.Total, tasks)); err != nil {
		return failed(err)
	}
	if !loaded && (sends(tasks) || returns(&j.Spec, tasks)) {
		if err := in.holdBack(j, sends(tasks)); err != nil {
			return failed(err)
		}
	}
	if !loaded && sends(tasks) {
		in.load(c, keeper.Order{Job: in.store.ID(rec)}, tasks, func(now proto.Time, err *job.Error) {
			// Their files are pinned by now. Were they to fill the store, no task could return any, and so none would end.
			crowds := err == nil && in.blobs.keeper.Crowded()
			switch {
			case (crowds || err != nil && err.Code == job.NotFound) && j.Streamed() && len(tasks) > 1:
				c.answer(failed(job.Errorf(job.NotFound, "job: the files of these %d tasks do not fit in the store at once; add fewer", len(tasks))))
			case crowds && in.passage.makesRoom(j):
				c.answer(failed(in.awaitRoom()))
			case err == nil:
				c.answer(again(now))
			case (err.Code == job.NotFound || err.Code == job.Overloaded) && in.passage.makesRoom(j) && in.blobs.keeper.HalfFullWith(0):
				c.answer(failed(in.awaitRoom())) // the last of their files have pushed the first out of the cache
			default:
				c.answer(failed(err))
			}
		})
		return nil
	}
	rec.Takes(tasks)
	first := j.Counts.Total
	if !loaded {
		return replyUnless(&wire.Added{First: first}, in.core.Add(now, j, tasks, in.out))
	}
	sent := sendsOf(tasks)
	in.core.NoteFiles(j, c.listedFiles())
	if err := in.core.Add(now, j, tasks, in.out); err != nil {
		return failed(err)
	}
	in.passage.onAdded(j, first, sent, in.hold(rec, c.takeCargo(), slices.Concat(sent...)))
	return &wire.Added{First: first}
}

// holdBack is why an open job takes no more tasks with files. If its own tasks will make room, the client waits for that
// with those that send some.
func (in *intake) holdBack(j *core.Job, sends bool) *job.Error {
	outputs := in.blobs.outputs
	switch makesRoom := in.passage.makesRoom(j); {
	case makesRoom && sends && in.blobs.keeper.Crowded():
		return in.awaitRoom()
	case !makesRoom && outputs.member.Store.NearlyFull():
		return outputs.nearlyFull()
	}
	return nil
}

func (in *intake) awaitRoom() *job.Error {
	refusal := in.blobs.outputs.nearlyFull()
	refusal.Lasting = false
	in.blobs.warnFull("a job's caller waits with further tasks, until earlier ones have made room", refusal)
	return refusal
}
