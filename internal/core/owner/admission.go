package owner

import (
	"cmp"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxNeedBytes bounds a job's needs together, each of which repeats what it takes from the job.
const maxNeedBytes = 256 << 20

// Submission is a valid job. The scheduler keeps and changes Tasks.
type Submission struct {
	Spec     job.Spec
	Tasks    []job.Task
	Open     bool // more tasks may be added, until Seal; not for a journal
	Streamed bool // a client takes all of its output
	Gathers  bool // the shell calls SendGathered before it empties the outbox
	Tag      any
	Files    map[job.Blob][]job.Blob // what its manifests list, if that is known
}

func newJob(now proto.Time, id proto.JobID, sub *Submission) *Job {
	return &Job{ID: id, Spec: sub.Spec, Tag: sub.Tag, arrival: now, streamed: sub.Streamed, sealed: !sub.Open}
}

// admission takes jobs and tasks in.
type admission struct {
	fleet      *fleet.Fleet
	tenants    *tenant.Registry
	classifier *timing.Classifier
	jobs       *roster
	queuer     *queuer
	grouper    *grouper
	siting     *siting
	outcomes   *outcomes
	leasing    *leasing
	policy     *policy
}

func (ad *admission) submit(now proto.Time, sub *Submission, out *Outbox) (*Job, *job.Error) {
	j := newJob(now, ad.jobs.lastID+1, sub)
	startTiming(&j.Spec, 0, nil)
	graph, err := job.NewGraph(&j.Spec, sub.Tasks)
	if err == nil {
		err = cmp.Or(ad.jobs.supply.check(j, sub.Tasks), ad.checkPlaces(j, sub))
	}
	if err != nil {
		return nil, err
	}
	ad.enter(now, j, sub.Tasks, graph, j.mustWait(now), out)
	ad.jobs.supply.noteFiles(j, sub.Files)
	ad.jobs.journal.NoteJob(j.ID, &j.Spec, sub.Tasks)
	ad.append(now, j, sub.Tasks, out)
	return j, nil
}

// enter sets a job up for its first tasks.
func (ad *admission) enter(now proto.Time, j *Job, tasks []job.Task, graph *job.Graph, held bool, out *Outbox) {
	ad.jobs.add(j)
	j.tasks.Init(task.Config{
		ID: j.ID, Job: (*hooks)(j), Spec: &j.Spec, Summary: &j.Summary, Arrival: j.arrival, Graph: graph, Journal: ad.jobs.journal, Held: held,
	})
	if held && j.awaitsJobs() {
		out.Followers = append(out.Followers, j)
	}
	j.times, j.affinity = ad.classifier.Begin(now, &j.Spec, tasks), newAffinity(&j.Spec)
	if len(tasks) > 0 && !held && j.Spec.Lease == nil {
		ad.policy.identify(j, &tasks[0])
	}
	ad.policy.admit(j)
	if ad.fleet.Timed() {
		j.affinity.lasts = timeOfJob(j)
	}
	j.held.tenant = ad.tenants.AddJob(proto.TenantOf(&j.Spec))
	if j.Spec.Spread.Label != "" {
		j.held.bySite = map[string]int{}
	}
	if j.Spec.Lease != nil {
		need, size := leaseNeed(&j.Spec, tasks)
		ad.leasing.enter(now, j, size)
		ad.grouper.groupFor(j, need)
		j.times.PresumeLong()
	}
	if j.Spec.Speculate {
		j.tasks.WatchStragglers(j.times.Mean())
	} else if j.Spec.Replicas > 1 {
		j.tasks.Replicate()
	}
}

func (ad *admission) add(now proto.Time, j *Job, tasks []job.Task, out *Outbox) *job.Error {
	if j.lease != nil && !j.Spec.Lease.Gang {
		return ad.addToLease(now, j, tasks, out)
	}
	if j.sealed {
		return job.Errorf(job.Invalid, "job: it is sealed, and takes no more tasks")
	}
	if err := cmp.Or(ad.jobs.supply.check(j, tasks), ad.checkNeeds(j, tasks)); err != nil {
		return err
	}
	if err := j.tasks.Order(tasks); err != nil { // last, since it changes the job
		return err
	}
	switch idle := j.Counts.Pending+j.Counts.Running == 0; {
	case len(tasks) == 0, j.tasks.Held():
	case j.Counts.Total == 0:
		ad.policy.identify(j, &tasks[0])
	case idle && j.times.Seen() && j.times.Mean() >= proto.AheadWork:
		// What a caller adds once all has ended is new work, which must not wait as long work does for what came before it.
		j.times.End(j.Class)
		j.times = ad.classifier.Begin(now, &j.Spec, tasks)
		ad.policy.identify(j, &tasks[0])
		ad.policy.admit(j)
	}
	ad.append(now, j, tasks, out)
	return nil
}

func (ad *admission) addToLease(now proto.Time, j *Job, tasks []job.Task, out *Outbox) *job.Error {
	first := j.Counts.Total
	if j.sealed {
		return job.Errorf(job.Invalid, "the lease takes no more tasks: %s; take another", cmp.Or(j.LeaseState(now).Ended, "it is being given back"))
	}
	if err := cmp.Or(j.Spec.CheckLeased(first, tasks), ad.jobs.supply.check(j, tasks)); err != nil {
		return err
	}
	ad.append(now, j, tasks, out)
	ad.leasing.open.add(now, j, first, out)
	return nil
}

func (ad *admission) append(now proto.Time, j *Job, tasks []job.Task, out *Outbox) {
	for i := 0; j.products != nil && i < len(tasks); i++ {
		j.products.Use(&tasks[i])
	}
	noneWaited, sorting := j.tasks.Waiting() == 0, ad.grouper.sort(j, tasks)
	j.tasks.Add(now, tasks, sorting.groupOf)
	j.affinity.noteAdded(noneWaited)
	if !j.affinity.sited && j.mayResite() {
		ad.siting.chooseSite(now, j, out)
	}
	if cause := j.tasks.Stopped(); cause != nil {
		ad.outcomes.stop(now, j, cause, false, out)
	}
	j.urgent = j.urgent || ad.policy.urgentAt(j) <= now
	ad.queuer.changed(j)
}

func (ad *admission) checkPlaces(j *Job, sub *Submission) *job.Error {
	if j.Spec.Lease != nil {
		return ad.leasing.check(sub)
	}
	return ad.checkNeeds(j, sub.Tasks)
}

// checkNeeds refuses tasks that no worker could run, or that are of too many kinds.
func (ad *admission) checkNeeds(j *Job, tasks []job.Task) *job.Error {
	var few [1]proto.Need
	var seen map[proto.NeedKey]bool // nil while there is only the first task's
	needs, bytes, likes := few[:0], 0, likes{tasks: tasks}
	for i := range tasks {
		like := likes.next(i)
		if like < i {
			continue
		}
		need := proto.NeedOf(&j.Spec, &tasks[i])
		if i > 0 && seen == nil {
			seen = map[proto.NeedKey]bool{proto.NeedOf(&j.Spec, &tasks[0]).Key(): true}
		}
		key := need.Key()
		bytes += len(key.Encoded)
		if bytes > maxNeedBytes {
			return job.Errorf(job.TooLarge, "job: tasks: their combinations of func, require, resources and prefer are over %d MiB, "+
				"counting the job's own in each; shorten those, or split the job", maxNeedBytes>>20)
		}
		if seen[key] || j.groups.find(key) >= 0 {
			continue
		}
		if seen != nil {
			seen[key] = true
		}
		needs = append(needs, need)
		if len(needs)+len(j.groups.all) > job.MaxNeeds {
			return job.Errorf(job.TooLarge, "job: tasks: they have over %d combinations of func, require, resources and prefer; split the job", job.MaxNeeds)
		}
		if hard := hardNeed(&j.Spec, need); !j.Spec.WaitForWorkers && ad.fleet.Pool(hard).Workers() == 0 && !awaitsWorkers(ad.fleet, j, hard) {
			return noWorkerFor(ad.fleet, j.Counts.Total+i, hard)
		}
	}
	return ad.siting.checkSites(j, needs)
}
