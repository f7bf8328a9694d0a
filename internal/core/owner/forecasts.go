package owner

import (
	"cmp"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/forecast"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// forecasts shows jobs to the forecaster.
type forecasts struct {
	forecaster *forecast.Forecaster
	trials     *fleet.Trials
}

func foreseeable(j *Job) bool {
	return j.Counts.Pending+j.Counts.Running > 0 && !j.State.Ended() && j.lease == nil && j.times.Known() && j.groups.all[0].Pool().Workers() > 0
}

// note makes a forecast to learn from.
func (f *forecasts) note(now proto.Time, j *Job) {
	if j.times.Mean() >= forecast.LeastTask && j.sealed && !j.tasks.Rests() && foreseeable(j) {
		f.forecaster.Note(now, new(snapshot(now, j)))
	}
}

func (f *forecasts) learn(now proto.Time, j *Job) {
	f.forecaster.Learn(now, &j.progress, &j.Counts, j.times.Mean())
}

func (f *forecasts) of(now proto.Time, j *Job) *job.Forecast {
	if j.Paused || j.Pauses(job.Suspended) > 0 || j.awaitsJobs() || !foreseeable(j) {
		return nil
	}
	var reach *proto.Need
	if j.affinity.wishes && (j.Spec.Together.Label == "" || j.Spec.Together.Soft) {
		reach = new(hardNeed(&j.Spec, j.groups.all[0].need))
	}
	return f.forecaster.Of(now, new(snapshot(now, j)), forecast.Places{Running: j.tasks.Whereabouts, Reach: reach}, f.trials.Failure())
}

func snapshot(now proto.Time, j *Job) forecast.Job {
	longest, end, planned := j.times.Mean(), proto.Time(0), 0
	if j.State != job.Running {
		longest = cmp.Or(j.times.Largest(), longest)
	}
	for _, g := range j.groups.all {
		if g.seconds {
			continue
		}
		longest = max(longest, g.Path())
		if g.demand.plannedEnd != 0 {
			end, planned = max(end, g.demand.plannedEnd), planned+g.ready
		}
	}
	if planned < j.Counts.Pending {
		end = 0
	}
	lane := j.lane
	if j.Class == hybrid.Short && lane == proto.UnprovenLane { // until its trial has ended
		lane = proto.PilotLane
	}
	var delay, pause time.Duration
	if j.tasks.Held() {
		delay = max(0, j.delayEnds()-now)
	}
	if paused, latest := j.tasks.Pauses(); paused > 0 {
		pause = max(0, latest-now)
	}
	return forecast.Job{
		Spec: &j.Spec, Counts: j.Counts, Class: j.Class, Lane: lane, Arrival: j.arrival, Pool: j.groups.all[0].Pool(), Mean: j.times.Mean(),
		Longest: longest, Extras: j.tasks.Race().Running(), Rivals: j.held.tenant.Ready() - j.groups.ready, Planned: end, Delay: delay, Pause: pause, Progress: &j.progress,
	}
}
