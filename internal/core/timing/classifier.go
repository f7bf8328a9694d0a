// Package timing is what an owner knows of how long tasks take and what they use, and so whether a job is short or long.
package timing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// profileInterval is the least time between two versions of the gossiped profile.
	profileInterval = 5 * time.Second
)

// Classifier sets the cutoff between short and long, and remembers what earlier jobs took.
type Classifier struct {
	settings proto.Settings
	cutoff   time.Duration

	history History
	typical time.Duration // the task time of recent short jobs

	profile   hybrid.Profile
	others    map[proto.NodeID]*hybrid.Profile
	othersSum hybrid.Profile
	publishAt proto.Time
}

// NewClassifier must be configured before it is used.
func NewClassifier() *Classifier {
	return &Classifier{others: map[proto.NodeID]*hybrid.Profile{}, publishAt: proto.Never}
}

// Configure adopts settings.
func (c *Classifier) Configure(settings proto.Settings) {
	c.settings = settings
	c.setCutoff()
}

// Cutoff is the task time from which a job is long at present.
func (c *Classifier) Cutoff() time.Duration { return c.cutoff }

func (c *Classifier) setCutoff() {
	switch {
	case c.settings.Cutoff != 0:
		c.cutoff = c.settings.Cutoff
	case len(c.others) == 0:
		c.cutoff = c.profile.Cutoff(c.settings.Reserve)
	default:
		all := c.profile
		all.Add(&c.othersSum)
		c.cutoff = all.Cutoff(c.settings.Reserve)
	}
}

// quick is the task time under which a job may take any slot that is lent. A cutoff that sets itself may be too high for that.
func (c *Classifier) quick() time.Duration { return cmp.Or(c.settings.Cutoff, hybrid.MinCutoff) }

// History is what it has learned from earlier jobs.
func (c *Classifier) History() *History { return &c.history }

// stated takes the user's estimates.
func stated(spec *job.Spec, tasks []job.Task) hybrid.Estimate {
	var sum, given float64
	for i := range tasks {
		if estimate := spec.EstimateOf(&tasks[i]); estimate > 0 {
			sum += float64(estimate)
			given++
		}
	}
	if given > 0 {
		return hybrid.Guess(time.Duration(sum / given))
	}
	return hybrid.Guess(spec.Estimate)
}

func (c *Classifier) addToProfile(now proto.Time, tasks int, mean time.Duration) {
	if c.settings.Cutoff == 0 && c.settings.Policy.Classes {
		c.profile.Record(tasks, mean)
		c.setCutoff()
		c.publishAt = min(c.publishAt, now+profileInterval)
	}
}

// Profile is this scheduler's recent work, to gossip.
func (c *Classifier) Profile() hybrid.Profile { return c.profile }

// PublishAt is when the profile should be gossiped again.
func (c *Classifier) PublishAt() proto.Time { return c.publishAt }

// Published notes that it has been.
func (c *Classifier) Published() { c.publishAt = proto.Never }

// SetProfile takes another scheduler's recent work, or nil when that one has left.
func (c *Classifier) SetProfile(from proto.NodeID, profile *hybrid.Profile) {
	c.others[from] = profile
	if profile == nil {
		delete(c.others, from)
	}
	c.othersSum = hybrid.Profile{}
	for _, id := range slices.Sorted(maps.Keys(c.others)) {
		c.othersSum.Add(c.others[id])
	}
	c.setCutoff()
}
