package results

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
)

// roomInterval is how often the store's use is looked at, while some job could make room.
const roomInterval = 500 * time.Millisecond

// noteRead follows each reading of a job that has ended.
func (st *Store) noteRead(r *Record) {
	if !r.expendable() {
		return
	}
	if r.stage > shelved {
		i := st.catalog.holding(r.job.ID)
		if i < 0 {
			return
		}
		number := st.catalog.list[i].Number
		st.catalog.read[number] = st.catalog.read[number].With(r.job.ID)
	}
	if r.storedOutput || r.stage > shelved { // its reader fetches that next
		st.keeper.NoteRead(st.ID(r))
	}
	st.someRead = true
}

// Evictor forgets the ordinary jobs that were read, oldest first, while the store is crowded.
type Evictor struct {
	node    *daemon.Node
	store   *Store
	due     proto.Time
	working bool
}

// NewEvictor makes the evictor of a store.
func NewEvictor(store *Store) *Evictor { return &Evictor{node: store.node, store: store} }

// NextWake is when Tick is due.
func (ev *Evictor) NextWake() proto.Time {
	if ev.working || !ev.store.someRead {
		return proto.Never
	}
	return ev.due
}

// Tick starts to make room if that is needed.
func (ev *Evictor) Tick(now proto.Time) {
	if now < ev.NextWake() {
		return
	}
	st := ev.store
	ev.due = now + roomInterval
	st.someRead = len(st.catalog.read) > 0 || slices.ContainsFunc(st.kept.records, (*Record).expendable)
	if st.someRead && st.keeper.Crowded() && !ev.node.Closed() {
		ev.working = true
		ev.node.Go(ev.makeRoom)
	}
}

// makeRoom waits for each job's room to be freed, so that no more go than must.
func (ev *Evictor) makeRoom() {
	defer ev.node.Step(func(proto.Time) { ev.working = false })
	for kept := ev.store.keeper; kept.Crowded() && ev.node.Life.Err() == nil; {
		var holders []string
		ev.node.Step(func(now proto.Time) { holders = ev.store.evictOne(now) })
		if len(holders) == 0 {
			return
		}
		for _, holder := range holders {
			if err := kept.Drop(holder); err != nil {
				ev.node.Log.Warn("cannot make room in the store", zap.Error(err))
				return
			}
		}
	}
}

// evictOne forgets a job that was read and that takes room in the store, and names the holders that it leaves.
func (st *Store) evictOne(now proto.Time) (holders []string) {
	c := &st.catalog
	for _, number := range slices.Sorted(maps.Keys(c.read)) {
		for id := range c.read[number].All() {
			if st.keeper.ReadLately(st.prefix.ID(id)) {
				continue
			}
			c.read[number] = c.read[number].Without(id)
			if len(c.read[number]) == 0 {
				delete(c.read, number)
			}
			return st.evictArchived(now, id)
		}
	}
	for _, r := range st.kept.records {
		if r.expendable() && r.storedOutput && len(r.followers) == 0 && !st.keeper.ReadLately(st.ID(r)) {
			st.forget(r)
			st.kept.tidy(shelved)
			return []string{st.ID(r), keeper.SentHolder(st.ID(r))}
		}
	}
	return nil
}

func (st *Store) evictArchived(now proto.Time, id proto.JobID) (holders []string) {
	if r := st.recalled.byNumber[id]; r != nil {
		st.recalled.drop(r)
	}
	holders = []string{st.prefix.ID(id), keeper.SentHolder(st.prefix.ID(id))}
	i := st.catalog.holding(id)
	st.catalog.remove(i, id)
	st.forgetRetry(id)
	if a := st.catalog.list[i]; len(a.Jobs) == 0 {
		holders = append(holders, a.Holder)
		st.expireArchives(now)
	}
	return holders
}
