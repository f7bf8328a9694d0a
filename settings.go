package harrier

import (
	"context"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

// Settings is what holds for a whole cluster.
type Settings struct {
	Policy string
	// Reserve is the fraction of slots kept from long tasks. It is nil if only workers that do not lend keep one.
	Reserve *float64
	// Cutoff is the task time from which a job is long, or zero if that sets itself.
	Cutoff time.Duration
	// A tenant that is in neither has weight 1 and no cap.
	TenantWeights, TenantCaps map[string]float64
}

// SettingsChange is some settings to change. Those that it does not name stay as they are.
type SettingsChange struct {
	Reserve *float64
	// AutoReserve goes back to a reserve only on workers that do not lend. It counts only if Reserve is nil.
	AutoReserve bool
	// A Cutoff of zero sets itself.
	Cutoff        *time.Duration
	TenantWeights map[string]float64
	// A cap of zero is none.
	TenantCaps map[string]float64

	// These give settings back to the schedulers' configs. They hold over the fields above.
	UnsetReserve, UnsetCutoff           bool
	UnsetTenantWeights, UnsetTenantCaps []string
}

// ChangedSettings is the settings after a change, and how far that has got.
type ChangedSettings struct {
	Settings
	// Saved says that some scheduler has the change in its DataDir. Otherwise it lasts only while some scheduler runs.
	Saved bool
	// Unreachable is the addresses of the schedulers that did not answer. They get the change once they are in reach.
	Unreachable []string
}

// Settings gives the cluster's settings as they are now.
func (c *Client) Settings(ctx context.Context) (Settings, error) {
	config, err := c.link.Config(ctx)
	return settingsOf(config), err
}

// ChangeSettings makes all of a change or none, on every scheduler. It acts on waiting and running jobs, but stops no task.
// What it sets holds over any [SchedulerConfig], also after a restart.
func (c *Client) ChangeSettings(ctx context.Context, change SettingsChange) (ChangedSettings, error) {
	config, err := c.link.SetConfig(ctx, change.request())
	return ChangedSettings{settingsOf(config), config.Saved, config.Missed}, err
}

func settingsOf(c wire.Config) Settings {
	return Settings{Policy: c.Policy, Reserve: c.Reserve, Cutoff: c.Cutoff, TenantWeights: c.Weights, TenantCaps: c.Caps}
}

func (c *SettingsChange) request() wire.SetConfig {
	r := wire.SetConfig{Weights: tenantTexts(c.TenantWeights, "0", c.UnsetTenantWeights), Caps: tenantTexts(c.TenantCaps, "none", c.UnsetTenantCaps)}
	switch {
	case c.UnsetReserve:
		r.Reserve = "unset"
	case c.Reserve != nil:
		r.Reserve = strconv.FormatFloat(*c.Reserve, 'g', -1, 64)
	case c.AutoReserve:
		r.Reserve = "auto"
	}
	switch {
	case c.UnsetCutoff:
		r.Cutoff = "unset"
	case c.Cutoff == nil:
	case *c.Cutoff == 0:
		r.Cutoff = "auto"
	default:
		r.Cutoff = c.Cutoff.String()
	}
	return r
}

func tenantTexts(numbers map[string]float64, zero string, unset []string) map[string]string {
	texts := map[string]string{}
	for tenant, number := range numbers {
		texts[tenant] = strconv.FormatFloat(number, 'g', -1, 64)
		if number == 0 {
			texts[tenant] = zero
		}
	}
	for _, tenant := range unset {
		texts[tenant] = "unset"
	}
	return texts
}
