package bridge

import (
	"context"
	"time"
)

// stallLook is the time between two looks at whether a job gets anywhere.
const stallLook = time.Second

// watchStalls says why a job runs none of its calls. It asks only while none ends, and ever more rarely.
// Actors hold their slots for good, so their program may be waiting for itself.
func watchStalls(ctx context.Context, to *cluster, calls *book, r *run) {
	ticker := time.NewTicker(stallLook)
	defer ticker.Stop()
	for looks, last := 0, 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		answered, busy := calls.progress(r)
		if answered != last || !busy {
			looks, last = 0, answered
		}
		if looks++; busy && looks >= 2 && looks&(looks-1) == 0 {
			if why := to.whyNoneRuns(ctx, r.open.Job().ID()); why != "" {
				calls.onWaiting(r, why)
			}
		}
	}
}

// whyNoneRuns is empty if one of a job's tasks runs, if the job is held back as it has asked to be, or if that cannot be found out.
func (c *cluster) whyNoneRuns(ctx context.Context, id string) string {
	link, err := c.connect(ctx)
	if err != nil {
		return ""
	}
	if why, err := link.Explain(ctx, id); err == nil && why.Status.Counts.Running == 0 && why.Status.Hold == nil && len(why.Waiting) > 0 {
		return why.Waiting[0].Message
	}
	return ""
}
