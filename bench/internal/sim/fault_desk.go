package sim

import (
	"cmp"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

var errDraining = job.Errorf(job.Unavailable, "the scheduler is draining")

// desk is where an owner serves clients. It keeps every job's results for good.
type desk struct {
	o          *ownerDaemon
	records    []*record
	byID       map[proto.JobID]*record
	byKey      map[string]*record
	unfinished int
}

// record is a job at one owner.
type record struct {
	job     *owner.Job
	tenure  *tenure
	first   int // the number of the first result; those before it came from other owners
	results []job.Result
	ended   bool
	reader  *call // or nil
}

func newDesk(o *ownerDaemon) *desk {
	return &desk{o: o, byID: map[proto.JobID]*record{}, byKey: map[string]*record{}}
}

func keyOf(spec *job.Spec) string { return cmp.Or(spec.Key, spec.Nonce) }

// submit takes a job, or one that moves if the parcel has a past.
func (d *desk) submit(k *call, p *session.Parcel) {
	r := d.byKey[keyOf(&p.Spec)]
	switch {
	case r != nil:
	case d.o.draining:
		d.refuse(k, errDraining)
		return
	default:
		j, refusal := d.start(p)
		if refusal != nil {
			d.o.f.fail("job %d was refused: %v", k.client.dossier.number, refusal)
			return
		}
		r = d.add(j, k.client.dossier)
		if d.o.f.scenario.forecasts {
			d.o.later(forecastAfter, func() { r.tenure.dossier.noteForecast(d.o.core.Forecast(d.o.f.now, j)) })
		}
		if p.Past != nil {
			r.first = p.Past.Ended()
			r.tenure.noteMove(p.Past, &d.o.links)
		}
	}
	d.follow(k, r.job.ID, r.first)
}

func (d *desk) start(p *session.Parcel) (*owner.Job, *job.Error) {
	o := d.o
	sub := owner.Submission{Spec: p.Spec, Tasks: make([]job.Task, len(p.Tasks))}
	for i := range p.Tasks {
		o.f.recode(&p.Tasks[i], &sub.Tasks[i]) // the owner changes them, and they may be sent again
	}
	if p.Past == nil {
		return o.core.Submit(o.f.now, sub, &o.out)
	}
	if err := p.Past.Validate(len(sub.Tasks)); err != nil {
		return nil, err
	}
	sub.Tasks = p.Past.Arrange(sub.Tasks)
	move := &owner.Move{Past: p.Past}
	for _, id := range p.Past.Former {
		at, number, _ := wire.ParseJobID(id)
		move.Former = append(move.Former, proto.JobRef{Owner: at, Job: number})
	}
	return o.core.TakeOver(o.f.now, sub, move, &o.out)
}

func (d *desk) add(j *owner.Job, of *dossier) *record {
	d.o.net.note("%s has job %d as %d: %+v", d.o.name, of.number, j.ID, j.Spec)
	r := &record{job: j, tenure: of.newTenure(d.o, j.ID)}
	d.records, d.byID[j.ID] = append(d.records, r), r
	if key := keyOf(&j.Spec); key != "" {
		d.byKey[key] = r
	}
	d.unfinished++
	return r
}

// resume takes over the jobs of a ledger.
func (d *desk) resume(lastJob proto.JobID, saved []ledger.SavedJob) {
	o := d.o
	jobs, err := o.core.Resume(o.f.now, int64(o.f.now), lastJob, saved, &o.out)
	o.f.check(err)
	for i, j := range jobs {
		if j == nil {
			continue
		}
		if d.byKey[j.Spec.Key] != nil {
			o.f.fail("durable job %s is in the ledger twice", j.Spec.Key)
		}
		r := d.add(j, o.f.referee.dossierByKey(j.Spec.Key))
		r.results = d.decode(&saved[i].Results)
		r.tenure.noteResume(saved[i].Tries, r.results)
		if saved[i].State.Ended() {
			d.end(r)
		}
	}
	o.f.referee.checkLedger(func(key string) ([]job.Result, bool) {
		if r := d.byKey[key]; r != nil {
			return r.results, true
		}
		return nil, false
	})
	o.carryOut()
}

func (d *desk) decode(log *job.Log) (results []job.Result) {
	var cursor job.Cursor
	for data := log.Read(&cursor); len(data) > 0; data = log.Read(&cursor) {
		for len(data) > 0 && d.o.f.err == nil {
			var r job.Result
			rest, err := r.UnmarshalMsg(data)
			d.o.f.check(err)
			results, data = append(results, r), rest
		}
	}
	return results
}

// follow answers a call with a job's results, passing over so many.
func (d *desk) follow(k *call, id proto.JobID, after int) {
	r := d.byID[id]
	if r == nil || after < r.first || after > r.first+len(r.results) {
		d.refuse(k, job.Errorf(job.NotFound, "%s has no job %d with %d results", d.o.name, id, after))
		return
	}
	r.reader = k
	d.tell(k, func() { k.accept(id) })
	for _, result := range r.results[after-r.first:] {
		d.tell(k, func() { k.client.onResult(&result) })
	}
	if r.ended {
		d.tell(k, k.client.onEnd)
	}
	d.o.carryOut()
}

func (d *desk) refuse(k *call, err error) {
	d.tell(k, func() { k.fail(err) })
	d.o.carryOut()
}

func (d *desk) tell(k *call, arrive func()) {
	if k != nil {
		d.o.say(func() { k.link.far.send(arrive) })
	}
}

func (d *desk) cancel(id proto.JobID) {
	d.o.core.Cancel(d.o.f.now, d.byID[id].job, &d.o.out)
	d.o.carryOut()
}

// release follows the end of an attached job's link.
func (d *desk) release(k *call) {
	for _, r := range d.records {
		if r.reader == k {
			d.cancel(r.job.ID)
		}
	}
}

// giveUp tells the readers of unfinished jobs that the owner stops.
func (d *desk) giveUp() {
	for _, r := range d.records {
		if k := r.reader; !r.ended {
			d.tell(k, func() { k.fail(job.LostWith("", d.o.name)) })
		}
	}
}

// collect passes on what the owner's last event has done to its jobs.
func (d *desk) collect(out *owner.Outbox) {
	for _, delivery := range out.Results {
		r, result := d.byID[delivery.Job.ID], delivery.Result
		k := r.reader
		r.tenure.audit(&result)
		r.results = append(r.results, result)
		d.tell(k, func() { k.client.onResult(&result) })
	}
	for _, m := range out.Mishaps {
		r := d.byID[m.Attempt.Job]
		k := r.reader
		if try, unfinished := r.job.TryOf(d.o.f.now, m.Attempt.Index); unfinished {
			pauseEnds := d.o.f.now
			if m.Fault != nil {
				pauseEnds += r.job.Spec.RetryPause(try.Failures)
			}
			d.tell(k, func() {
				k.client.dossier.notePause(try.Index, r.tenure, pauseEnds)
				k.client.onMemo(&job.Memo{Tries: []job.Try{try}})
			})
		}
	}
	for _, j := range out.Ended {
		d.end(d.byID[j.ID])
	}
}

func (d *desk) end(r *record) {
	r.ended = true
	d.unfinished--
	if k := r.reader; k != nil {
		d.tell(k, k.client.onEnd)
	}
}

func (d *desk) noteGrants(e proto.Envelope) {
	var granted []proto.Assignment
	switch m := e.Message.(type) {
	case *proto.Probe:
		granted = m.Tasks
	case *proto.Grant:
		granted = m.Tasks
	case *proto.Run:
		granted = []proto.Assignment{m.Task}
	}
	for i := range granted {
		id := granted[i].ID
		d.byID[id.Job].tenure.noteGrant(id.Index, e.To, id.Number)
	}
}

func (d *desk) noteWriteOff(worker proto.NodeID) {
	for _, r := range d.records {
		if !r.ended {
			r.tenure.noteWriteOff(worker)
		}
	}
}
