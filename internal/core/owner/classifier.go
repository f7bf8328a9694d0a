package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxNames bounds the job names whose task times are remembered, in each of two generations.
const maxNames = 4096

// classifier tells short jobs from long ones, and learns how from the jobs that it sees.
type classifier struct {
	settings proto.Settings
	cutoff   time.Duration

	names, olderNames map[string]time.Duration
	typical           time.Duration // the task time of recent short jobs

	profile   hybrid.Profile
	others    map[proto.NodeID]*hybrid.Profile
	othersSum hybrid.Profile
	publishAt proto.Time
}

func newClassifier(settings proto.Settings) classifier {
	c := classifier{names: map[string]time.Duration{}, others: map[proto.NodeID]*hybrid.Profile{}, publishAt: proto.Never}
	c.configure(settings)
	return c
}

func (c *classifier) configure(settings proto.Settings) {
	c.settings = settings
	c.setCutoff()
}

func (c *classifier) setCutoff() {
	if c.cutoff = c.settings.Cutoff; c.cutoff == 0 {
		all := c.profile
		all.Add(&c.othersSum)
		c.cutoff = all.Cutoff(c.settings.Reserve)
	}
}

// guess takes the user's estimates, else what jobs of this name took.
func (c *classifier) guess(spec *job.Spec, tasks []job.Task) hybrid.Estimate {
	var sum, given float64
	for i := range tasks {
		if estimate := spec.EstimateOf(&tasks[i]); estimate > 0 {
			sum += float64(estimate)
			given++
		}
	}
	switch {
	case given > 0:
		return hybrid.Guess(time.Duration(sum / given))
	case spec.Estimate > 0:
		return hybrid.Guess(spec.Estimate)
	}
	return hybrid.Guess(c.recall(spec.Name))
}

func (c *classifier) recall(name string) time.Duration {
	if mean, ok := c.names[name]; ok {
		return mean
	}
	return c.olderNames[name]
}

func (c *classifier) remember(j *Job) {
	if !j.estimate.Measured() {
		return
	}
	mean := max(1, j.estimate.Mean())
	if j.Class == hybrid.Short {
		c.typical = proto.Smooth(c.typical, mean)
	}
	if j.Spec.Name == "" {
		return
	}
	if before := c.recall(j.Spec.Name); before > 0 {
		mean = (before + mean) / 2
	}
	if len(c.names) >= maxNames {
		c.names, c.olderNames = map[string]time.Duration{}, c.names
	}
	c.names[j.Spec.Name] = mean
}

// cutoffFor keeps a cutoff that sets itself from taking a job's qos away, which only long jobs have.
func (c *classifier) cutoffFor(j *Job) time.Duration {
	if j.Spec.QoS.Choosy() && c.settings.Cutoff == 0 && c.settings.Policy.Pooled {
		return hybrid.MinCutoff
	}
	return c.cutoff
}

func (c *classifier) classOf(j *Job) hybrid.Class {
	policy := &c.settings.Policy
	if !policy.Pooled && j.profiled {
		return j.Class // these policies decide once
	}
	class := j.estimate.Class(c.cutoffFor(j))
	if !policy.Classes || class == hybrid.Unproven && !policy.Pooled {
		return hybrid.Short
	}
	return class
}

// rankedMean is the task time that a job is ranked by. An unproven one is taken to be typical.
func (c *classifier) rankedMean(j *Job) time.Duration {
	if j.Class == hybrid.Unproven {
		return max(j.estimate.Mean(), c.typical)
	}
	return j.estimate.Mean()
}

// provesLongAt is when a job with waiting tasks turns long, unless one finishes first.
func (c *classifier) provesLongAt(j *Job) proto.Time {
	if j.Class == hybrid.Long || j.estimate.Measured() || j.Counts.Running == 0 || j.Counts.Pending == 0 {
		return proto.Never
	}
	return j.busySince + c.cutoffFor(j)
}

// record adds a job's work to the profile, once its size and task time are known.
func (c *classifier) record(now proto.Time, j *Job) {
	if j.profiled || c.settings.Policy.Pooled && (!j.sealed || !j.estimate.Known()) {
		return
	}
	j.profiled = true
	if c.settings.Cutoff == 0 && c.settings.Policy.Classes {
		c.profile.Record(j.Counts.Total, j.estimate.Mean())
		c.setCutoff()
		c.publishAt = min(c.publishAt, now+profileInterval)
	}
}

func (c *classifier) tick(now proto.Time, out *Outbox) {
	if c.publishAt <= now {
		c.publishAt, out.ProfileChanged = proto.Never, true
	}
}

// Profile is this scheduler's recent work, to gossip.
func (s *Scheduler) Profile() hybrid.Profile { return s.classifier.profile }

// SetProfile takes another scheduler's recent work, or nil when that one has left.
func (s *Scheduler) SetProfile(from proto.NodeID, profile *hybrid.Profile) {
	c := &s.classifier
	if c.others[from] = profile; profile == nil {
		delete(c.others, from)
	}
	c.othersSum = hybrid.Profile{}
	for _, id := range slices.Sorted(maps.Keys(c.others)) {
		c.othersSum.Add(c.others[id])
	}
	c.setCutoff()
}

// Cutoff is the task time from which a job is long at present.
func (s *Scheduler) Cutoff() time.Duration { return s.classifier.cutoff }
