package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// journal stands in for Raft: one ledger, to which only the latest leader can commit.
type journal struct {
	f       *faulty
	ledger  ledger.Ledger
	term    uint64
	leader  *ownerDaemon   // nil during an election
	pending []ledger.Batch // appended, and not committed yet
}

// append commits some batches, and tells their leader a little later. One that is deposed never hears.
func (j *journal) append(from *ownerDaemon, batches []ledger.Batch, committed func()) {
	if len(batches) == 0 {
		committed()
		return
	}
	if from != j.leader {
		return
	}
	n := j.f.net
	j.pending = batches
	n.after(n.upTo(j.f.scenario.commit), func() {
		if from == j.leader {
			j.store(j.pending)
			from.later(n.upTo(n.delay), committed)
		}
	})
}

func (j *journal) store(batches []ledger.Batch) {
	for i := range batches {
		var stored ledger.Batch
		j.f.recode(&batches[i], &stored)
		j.f.check(j.ledger.Apply(&stored))
	}
	j.pending = nil
}

// depose ends a leader's term with any prefix of its pending entries, since a batch may end anywhere.
// The leader has crashed, or else goes on for a while in ignorance.
func (j *journal) depose() bool {
	old, n := j.leader, j.f.net
	if old == nil {
		return false
	}
	kept := j.pending[:min(len(j.pending), 1+n.IntN(len(j.pending)+1))]
	if len(kept) > 0 {
		last := &kept[len(kept)-1]
		last.Entries = last.Entries[:n.IntN(len(last.Entries)+1)]
	}
	n.note("%s is deposed, and of its pending entries these are kept: %+v", old.name, kept)
	j.store(kept)
	j.leader = nil
	n.after(pick(n.dice, 0, n.outage()), func() { old.stop(false, pick(n.dice, 0, n.outage())) })
	n.after(n.upTo(pick(n.dice, j.f.scenario.commit, 3*time.Second)), j.elect)
	return true
}

// elect starts the next term, half of the time by way of a snapshot.
func (j *journal) elect() {
	if j.f.net.oneIn(2) {
		restored := ledger.Ledger{LastJob: j.ledger.LastJob}
		for _, saved := range j.ledger.Jobs() {
			var read ledger.SavedJob
			j.f.recode(&saved, &read)
			restored.Put(read)
		}
		j.ledger = restored
	}
	j.term++
	j.leader = j.f.hosts.bootOwner(j.f.cores.Schedulers, j.term)
	j.leader.desk.resume(j.ledger.LastJob, j.ledger.Jobs())
}

// recode copies a value through its codec.
func (f *faulty) recode(from, to proto.Message) {
	data, err := from.MarshalMsg(nil)
	f.check(err)
	_, err = to.UnmarshalMsg(data)
	f.check(err)
}

func (f *faulty) check(err error) {
	if err != nil {
		f.fail("what was written cannot be read: %v", err)
	}
}
