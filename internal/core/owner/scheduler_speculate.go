package owner

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// A straggler's second attempt waits in a group of its own, which avoids the stragglers' workers
// and has the lowest priority of all. So it is found a slot as any task is, but only a free one.
const (
	// A task straggles once it has run for half as long again as the job's median task.
	stragglerFactor = 1.5
	// leastStraggle keeps the scheduler's own delays from looking like a slow worker.
	leastStraggle = 10 * time.Millisecond
	medianOf      = 63 // recent tasks
	sparePriority = math.MinInt32
)

// speculation is the state of a job that asks for it.
type speculation struct {
	started []start            // attempts in order, until they straggle or are found to have ended
	twins   map[int]*taskState // by task: its second attempt, which may be waiting, out or over
	spares  map[*group]*group  // where the twins of each group's tasks wait
	recent  []time.Duration
	usual   time.Duration // their median, or before any has finished the estimate
}

type start struct {
	index   int
	attempt int32
	at      proto.Time
}

func (sp *speculation) finished(ran time.Duration) {
	sp.recent = append(sp.recent[max(0, len(sp.recent)-medianOf+1):], max(1, ran))
	sp.usual = slices.Sorted(slices.Values(sp.recent))[(len(sp.recent)-1)/2]
}

// twin is the second attempt of a task, if it has or had one.
func (j *Job) twin(index int) *taskState {
	if j.speculation == nil {
		return nil
	}
	return j.speculation.twins[index]
}

// stragglesAt is when the oldest attempt will have run too long.
func (s *Scheduler) stragglesAt(j *Job) proto.Time {
	sp := j.speculation
	if sp == nil || j.stopped != nil {
		return proto.Never
	}
	for len(sp.started) > 0 {
		first := sp.started[0]
		if t := &j.progress[first.index]; t.worker != nil && t.attempt == first.attempt {
			break
		}
		sp.started = sp.started[1:]
	}
	if len(sp.started) == 0 || sp.usual == 0 {
		return proto.Never
	}
	return sp.started[0].at + max(time.Duration(stragglerFactor*float64(sp.usual)), leastStraggle) + 2*s.roundTrip
}

// speculate queues a twin for each straggler that has had none.
func (s *Scheduler) speculate(now proto.Time, j *Job, out *Outbox) {
	sp, queued := j.speculation, false
	for ; s.stragglesAt(j) <= now; sp.started = sp.started[1:] {
		index := sp.started[0].index
		if sp.twins[index] != nil {
			continue
		}
		t := &j.progress[index]
		of := j.groups[t.group]
		spare := sp.spares[of]
		if spare == nil {
			need := of.need
			need.Prefer = nil
			spare = s.newGroup(j, need)
			spare.spare, sp.spares[of] = true, spare
		}
		sp.twins[index] = &taskState{group: int32(slices.Index(j.groups, spare))}
		spare.put(index, false)
		queued = true
	}
	if !queued {
		return
	}
	slow := map[proto.NodeID]bool{}
	for index := range sp.twins {
		if v := j.progress[index].worker; v != nil {
			slow[v.id] = true
		}
	}
	for _, spare := range sp.spares {
		spare.need.Avoid = slices.Sorted(maps.Keys(slow))
	}
	s.regroup(now, j, out)
}

// nextAttempt is the state that a grant of a task from a group fills in, with its number set.
func (j *Job) nextAttempt(now proto.Time, g *group, index int) *taskState {
	t := &j.progress[index]
	if j.speculation == nil {
		t.attempt++
		return t
	}
	number, twin := t.attempt+1, j.twin(index)
	if twin != nil {
		number = max(number, twin.attempt+1)
	}
	if g.spare {
		t = twin
	} else {
		j.speculation.started = append(j.speculation.started, start{index, number, now})
	}
	t.attempt = number
	return t
}

// dropOneOfTwo ends an attempt without a result, if its task has another one out, which goes on as
// the only one. A twin that was handed back waits again.
func (j *Job) dropOneOfTwo(index int, t *taskState, handedBack bool) bool {
	first, twin := &j.progress[index], j.twin(index)
	if twin == nil || twin.worker == nil {
		return false
	}
	if j.bind(t, nil); t == first {
		first.swap(twin)
		j.noteTry(index)
	} else if handedBack && j.stopped == nil {
		j.groups[twin.group].put(index, true)
	}
	return true
}

// forgetTwin lets a task straggle afresh, since what looked slow was only a late hand-back.
// It has at most one attempt out.
func (j *Job) forgetTwin(now proto.Time, index int) {
	first, twin := &j.progress[index], j.twin(index)
	if twin == nil || twin.attempt > 1 { // or it has run, and failed
		return
	}
	if delete(j.speculation.twins, index); first.worker != nil {
		j.speculation.started = append(j.speculation.started, start{index, first.attempt, now})
	}
}

// swap exchanges two attempts of a task. Its group and its failures stay.
func (t *taskState) swap(twin *taskState) {
	t.worker, twin.worker = twin.worker, t.worker
	t.attempt, twin.attempt = twin.attempt, t.attempt
	t.lane, twin.lane = twin.lane, t.lane
	t.telling, twin.telling = twin.telling, t.telling
	t.granted, twin.granted = twin.granted, t.granted
}

// keepOnly stops or withdraws a task's other attempt, and returns the one that is kept.
func (j *Job) keepOnly(index int, t *taskState, out *Outbox) *taskState {
	first, twin := &j.progress[index], j.twin(index)
	switch {
	case twin == nil:
	case twin.worker == nil:
		j.groups[twin.group].remove(index)
	default:
		if t == twin {
			first.swap(twin)
		}
		out.Send(twin.worker.id, &proto.Settled{Attempts: []proto.AttemptID{{Job: j.ID, Index: index, Number: int(twin.attempt)}}})
		j.awaitStop(index, twin)
		j.bind(twin, nil)
	}
	return first
}

// twinsOut counts the second attempts that hold slots.
func (j *Job) twinsOut() (count int) {
	if j.speculation != nil {
		for _, twin := range j.speculation.twins {
			if twin.worker != nil {
				count++
			}
		}
	}
	return count
}
