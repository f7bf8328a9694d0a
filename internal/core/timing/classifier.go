// Package timing is what an owner knows of how long tasks take, and so whether a job is short or long.
package timing

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// maxNames bounds the job names whose task times are remembered, in each of two generations.
	maxNames = 4096
	// profileInterval is the least time between two versions of the gossiped profile.
	profileInterval = 5 * time.Second
)

// Classifier sets the cutoff between short and long, and remembers what earlier jobs took.
type Classifier struct {
	settings proto.Settings
	cutoff   time.Duration

	names, olderNames map[string]time.Duration
	typical           time.Duration // the task time of recent short jobs

	profile   hybrid.Profile
	others    map[proto.NodeID]*hybrid.Profile
	othersSum hybrid.Profile
	publishAt proto.Time
}

// NewClassifier must be configured before it is used.
func NewClassifier() *Classifier {
	return &Classifier{names: map[string]time.Duration{}, others: map[proto.NodeID]*hybrid.Profile{}, publishAt: proto.Never}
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

// guess takes the user's estimates, or else what jobs of this name took.
func (c *Classifier) guess(spec *job.Spec, tasks []job.Task) hybrid.Estimate {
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

func (c *Classifier) recall(name string) time.Duration {
	if mean, ok := c.names[name]; ok {
		return mean
	}
	return c.olderNames[name]
}

func (c *Classifier) remember(name string, class hybrid.Class, mean time.Duration) {
	if class == hybrid.Short {
		c.typical = proto.Smooth(c.typical, mean)
	}
	if name == "" {
		return
	}
	if before := c.recall(name); before > 0 {
		mean = (before + mean) / 2
	}
	if len(c.names) >= maxNames {
		c.names, c.olderNames = map[string]time.Duration{}, c.names
	}
	c.names[name] = mean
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
