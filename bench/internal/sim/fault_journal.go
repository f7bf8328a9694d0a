package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// journal stands in for Raft: one ledger, to which only the latest leader can commit.
type journal struct {
	ledger ledger.Ledger
	term   uint64
	leader *daemon // nil during an election
}

// leadership is a scheduler's part in the journal. It is zero for an ordinary one.
type leadership struct {
	term      uint64
	proposals []proposal
}

// proposal is entries that are not committed yet, and what may not leave before they are.
type proposal struct {
	entries []ledger.Entry
	held    []func()
}

// letOut does what others can see, once the daemon's entries so far are committed.
func (f *faults) letOut(d *daemon, do func()) {
	if len(d.proposals) == 0 {
		do()
		return
	}
	last := &d.proposals[len(d.proposals)-1]
	last.held = append(last.held, do)
}

func (f *faults) propose(d *daemon, entries []ledger.Entry) {
	if d.proposals = append(d.proposals, proposal{entries: entries}); len(d.proposals) == 1 {
		f.replicate(d)
	}
}

// replicate commits the proposals that there are now. The leader hears of that a little later.
func (f *faults) replicate(d *daemon) {
	count := len(d.proposals)
	f.after(f.upTo(f.commit), func() {
		if f.journal.leader != d {
			return
		}
		f.store(takeEntries(d.proposals[:count]))
		f.later(d, f.upTo(f.Delay), func() {
			for _, p := range d.proposals[:count] {
				for _, do := range p.held {
					do()
				}
			}
			if d.proposals = d.proposals[count:]; len(d.proposals) > 0 {
				f.replicate(d)
			}
		})
	})
}

func takeEntries(proposals []proposal) (entries []ledger.Entry) {
	for i := range proposals {
		entries, proposals[i].entries = append(entries, proposals[i].entries...), nil
	}
	return entries
}

func (f *faults) store(entries []ledger.Entry) {
	for len(entries) > 0 {
		var sent, stored ledger.Batch
		sent, entries = ledger.NextBatch(int64(f.now), entries)
		f.recode(&sent, &stored)
		f.check(f.journal.ledger.Apply(&stored))
	}
}

func (f *faults) recode(from, to proto.Message) {
	data, err := from.MarshalMsg(nil)
	f.check(err)
	_, err = to.UnmarshalMsg(data)
	f.check(err)
}

func (f *faults) check(err error) {
	if err != nil {
		f.fail("the journal: %v", err)
	}
}

// depose ends a leader's term with any prefix of its uncommitted entries. It has crashed, or else
// goes on for a while in ignorance.
func (f *faults) depose() bool {
	d := f.journal.leader
	if d == nil {
		return false
	}
	entries := takeEntries(d.proposals)
	kept := f.IntN(len(entries) + 1)
	f.note("%s is deposed, and %d of its last %d entries are kept", d.name, kept, len(entries))
	f.store(entries[:kept])
	f.journal.leader = nil
	f.after(pick(f.dice, 0, f.outage()), func() { f.stop(d, pick(f.dice, 0, f.outage())) })
	f.after(f.upTo(pick(f.dice, f.commit, 3*time.Second)), f.elect)
	return true
}

func (f *faults) elect() {
	j := &f.journal
	if f.oneIn(2) {
		restored := ledger.Ledger{LastJob: j.ledger.LastJob}
		for _, saved := range j.ledger.Jobs() {
			var read ledger.SavedJob
			f.recode(&saved, &read)
			restored.Put(read)
		}
		j.ledger = restored
	}
	j.term++
	d := f.boot(f.owners, f.Schedulers, "leader")
	d.id, d.term, j.leader = proto.JournalID(f.Seed), j.term, d
	f.startOwner(d)

	saved := j.ledger.Jobs()
	jobs, err := d.scheduler.Resume(f.now, int64(f.now), j.ledger.LastJob, saved, &f.out)
	f.check(err)
	for i, resumed := range jobs {
		if resumed != nil {
			f.reattach(d, resumed, &saved[i])
		}
	}
	f.carryOut(d)
	for _, o := range f.orders {
		switch {
		case !o.spec.Durable || o.owner == d:
		case o.acknowledged:
			f.fail("durable job %d was acknowledged, and is lost", o.number)
		default:
			f.place(o)
		}
	}
}
