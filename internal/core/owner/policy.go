package owner

import (
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// policy is the two choices in which policies differ at an owner. [Scheduler.Configure] makes them,
// and the parts share one policy, so that it can change while they run.
type policy struct {
	ranking
	protocol
}

// ranking is how a policy tells short jobs from long ones, and urgent ones from others.
type ranking interface {
	// identify is told of a job's first task, and end of its end.
	identify(j *Job, first *job.Task)
	end(j *Job)
	// laneOf says which slots a job's next task may take.
	laneOf(j *Job) proto.Lane
	// mostRunning is how many of its tasks a job may run for the sake of other jobs, or zero for any number.
	mostRunning(j *Job) int
	// describe tells a worker when and how an attempt gives way.
	describe(*Job, *task.Attempt, *proto.Assignment)
	// admit is called for a new job.
	admit(*Job)
	classOf(*Job) hybrid.Class
	// profile counts a job's work towards the cutoff, if enough is known of it.
	profile(proto.Time, *Job)
	// learn takes the outcome of an attempt, which is idle by then.
	learn(proto.Time, *Job, *task.Attempt, *fleet.Worker, *proto.Outcome)
	// revise is called whenever a job's alarm rings, and reviseAt sets one.
	revise(proto.Time, *Job)
	reviseAt(*Job) proto.Time
	// urgentAt is when a job's deadline should put it ahead of others.
	urgentAt(*Job) proto.Time
}

// protocol is how a policy finds slots for waiting tasks. It is [pooled] or [perGroup].
type protocol interface {
	// usesCentral reports whether the central places a group's tasks while they are long.
	usesCentral(*group) bool
	// listsReads reports whether the central is told what a job's long tasks read.
	listsReads(*Job) bool
	// offers reports whether a group's tasks in a lane are offered to the claims for its backlog.
	offers(*group, proto.Lane) bool
	// seek sends probes or demands for the tasks of a job that have none out. It ends each event that has touched the job.
	seek(proto.Time, *Job, *Outbox)
	// endEvent follows that, once.
	endEvent(proto.Time, *Outbox)
	// onAlarm is called for a job's groups when its alarm rings.
	onAlarm(proto.Time, *group, *Outbox)
	// withdraw takes a group's demand back from the central. leavePool takes back all that would outlive its pool.
	withdraw(proto.Time, *group, *Outbox)
	leavePool(proto.Time, *group, *Outbox)

	// onGroupGrant completes the answer to a claim for one group.
	onGroupGrant(*group, *fleet.Worker, proto.Claim, *proto.Grant)
	// onBacklogGrant takes the room that the answer to a claim for a backlog has left unused.
	onBacklogGrant(proto.Time, *fleet.Worker, proto.Room)
	// onNoRoom takes an attempt that is about to be handed back, since its worker had no room.
	onNoRoom(proto.Time, *group, *task.Attempt)
	// onRoom takes the free room in a worker's report.
	onRoom(proto.Time, *fleet.Worker, *proto.Report, *Outbox)
	// onTurnedAway takes a Refusal or a Moved.
	onTurnedAway(*fleet.Worker, proto.Message, *Outbox)
	// welcome lets a worker that has become usable take part in the work that already waits.
	welcome(proto.Time, *fleet.Worker, *Outbox)
}

func (p *policy) leftToCentral(g *group) bool { return g.Lane() == proto.LongLane && p.usesCentral(g) }

// policies is what there is to choose from, and the parts that must hear of the choice.
type policies struct {
	chosen     *policy
	named      proto.Policy
	tenants    *tenant.Registry
	classifier *timing.Classifier
	central    *central.Central

	learning learningRanking
	pooled   pooled
	perGroup perGroup
}

func (p *policies) choose(now proto.Time, settings proto.Settings, out *Outbox) {
	p.classifier.Configure(settings)
	if p.named != settings.Policy {
		p.named = settings.Policy
		p.central.Configure(settings.Policy)
	}
	if settings.Policy.Pooled {
		p.tenants.Configure(settings.Tenants)
		*p.chosen = policy{&p.learning, &p.pooled}
		return
	}
	if p.chosen.protocol == &p.pooled {
		p.pooled.handOver(now, out)
		clear(p.learning.alike.jobs)
	}
	p.tenants.Configure(nil) // the papers know nothing of weights or caps
	p.perGroup.policy = settings.Policy
	*p.chosen = policy{fixedRanking{classes: settings.Policy.Classes}, &p.perGroup}
}
