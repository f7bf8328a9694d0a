package central

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

const testOwner = 9

// twoRacks is a central with the workers 1 and 2, each of one slot and in a rack of its own.
type twoRacks struct {
	*Central
	fleet *fleet.Fleet
	now   proto.Time
	out   proto.Mail
}

func newTwoRacks() *twoRacks {
	r := &twoRacks{fleet: fleet.New(time.Millisecond)}
	r.Central = New(8, r.fleet, plan.Flow, flow.Rates{})
	r.Configure(proto.Policies[0])
	for i, rack := range []string{"a", "b"} {
		info := &proto.WorkerInfo{ID: proto.NodeID(1 + i), Slots: 1, Commands: true, Labels: map[string]string{fleet.RackLabel: rack}}
		r.WorkerUp(0, r.fleet.Add(info, proto.WorkerStatus{}))
	}
	return r
}

func (r *twoRacks) free(worker proto.NodeID) {
	r.OnVacancy(r.now, r.fleet.Worker(worker), &proto.Vacancy{Free: 1}, &r.out)
}

// occupy has a worker run a plain task of an hour.
func (r *twoRacks) occupy(worker proto.NodeID) {
	r.free(worker)
	r.OnDemand(r.now, testOwner, &proto.Demand{Group: proto.GroupID(worker), Tasks: 1, Mean: time.Hour, Weight: 1}, &r.out)
	r.fleet.SetOccupancy(r.now, r.fleet.Worker(worker), proto.Occupancy{Version: 1, Long: 1, Yields: true})
	r.out = proto.Mail{}
}

// ask is a demand of the group 7, for the task 5, whose input is on the worker 1.
func (r *twoRacks) ask(priority int, bytes int64) {
	reads := &proto.Reads{Tasks: []proto.Reader{{Index: 5, Takes: time.Minute, Inputs: []int{0}}}, Inputs: []proto.Input{{Bytes: bytes, Holders: []proto.NodeID{1}}}}
	r.OnDemand(r.now, testOwner, &proto.Demand{Group: 7, Tasks: 1, Priority: priority, Mean: time.Minute, Weight: 1, Reads: reads}, &r.out)
}

// plan makes the plan that is due, and returns the first placement since the last call.
func (r *twoRacks) plan() (worker proto.NodeID, place proto.Place) {
	r.now += 10 * time.Millisecond
	if request := r.Tick(r.now, &r.out); request != nil {
		request.Solve(plan.Budget{Steps: PlanSteps}, 1)
		r.Planned(r.now, request, &r.out)
	}
	sends := r.out.Sends
	r.out = proto.Mail{}
	for _, e := range sends {
		if p, is := e.Message.(*proto.Place); is {
			return e.To, *p
		}
	}
	return 0, place
}

func TestLostWorkIsWeighedAgainstMovingData(t *testing.T) {
	// The first worker's task has run for 50 s more. The inputs take 8 s and 80 s to leave it.
	for bytes, want := range map[int64]proto.NodeID{1e8: 2, 1e9: 1} {
		r := newTwoRacks()
		r.occupy(1)
		r.now += 50 * time.Second
		r.occupy(2)
		r.ask(1, bytes)
		if worker, place := r.plan(); worker != want || place.Bid == nil || place.Task != 6 {
			t.Errorf("with %d bytes, worker %d gets %+v", bytes, worker, place)
		}
	}
}

func TestFreedSlotWaitsForTheFlowBeforeLowerWorkGetsIt(t *testing.T) {
	for freed, want := range map[proto.NodeID]proto.GroupID{1: 7, 2: 8} {
		r := newTwoRacks()
		r.occupy(1)
		r.occupy(2)
		r.ask(0, 1e12)
		r.OnDemand(r.now, testOwner, &proto.Demand{Group: 8, Tasks: 1, Priority: -1, Mean: time.Minute, Weight: 1}, &r.out)
		if worker, place := r.plan(); worker != 0 {
			t.Fatalf("the busy worker %d gets %+v", worker, place)
		}
		r.free(freed)
		if worker, place := r.plan(); worker != freed || place.Group != want {
			t.Errorf("worker %d is free, and worker %d gets %+v", freed, worker, place)
		}
	}
}

func TestTaskIsPlacedAgainOnlyOnceItIsDeclined(t *testing.T) {
	r := newTwoRacks()
	r.free(1)
	r.free(2)
	r.ask(0, 1e6)
	_, first := r.plan()
	r.ask(0, 1e6) // its claim has yet to reach the owner
	if worker, place := r.plan(); first.Task != 6 || worker != 0 {
		t.Fatalf("after %+v, worker %d gets %+v", first, worker, place)
	}
	r.OnVacancy(r.now, r.fleet.Worker(1), &proto.Vacancy{Declined: &first}, &r.out)
	if worker, place := r.plan(); worker != 2 || place.Task != 6 {
		t.Errorf("worker %d gets %+v", worker, place)
	}
}
