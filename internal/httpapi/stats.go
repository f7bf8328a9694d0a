package httpapi

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
)

// maxSamples is also the number of seconds that the route covers by default.
const maxSamples = 120

type statsView struct {
	Schedulers int          `json:"schedulers"`
	Jobs       int          `json:"jobs"`
	Pending    int          `json:"pending"`
	Running    int          `json:"running"`
	StepMS     int          `json:"step_ms"`
	Samples    []sampleView `json:"samples"`
}

type sampleView struct {
	Start     time.Time      `json:"start"`
	Succeeded uint64         `json:"succeeded"`
	Failed    uint64         `json:"failed"`
	QueuedMS  *quantilesView `json:"queued_ms"`
	ElapsedMS *quantilesView `json:"elapsed_ms"`
}

type quantilesView struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

func (a api) stats(limited context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	seconds, err := queryNumber(ctx.QueryArgs(), "seconds", maxSamples, 1, int(stats.Kept.Seconds()))
	if err != nil {
		return nil, err
	}
	class := string(ctx.QueryArgs().Peek("class"))
	if class != "" && class != "short" && class != "long" {
		return nil, job.Errorf(job.Invalid, "query: class: %q is not short or long", shown(class))
	}
	step, now := (seconds+maxSamples-1)/maxSamples, time.Now()
	r, err := a.client.Stats(limited, seconds+2*step)
	if err != nil {
		return nil, err
	}
	if class != "" {
		r.Keep(class == "long")
	}
	return statsView{
		Schedulers: r.Schedulers, Jobs: r.Jobs, Pending: r.Pending, Running: r.Running,
		StepMS: step * 1000, Samples: viewAll(r.Series(now, seconds/step, int64(step)), viewSample),
	}, nil
}

func viewSample(s stats.Sample) sampleView {
	return sampleView{time.Unix(s.Second, 0).UTC(), s.Succeeded, s.Failed, viewQuantiles(s.Queued), viewQuantiles(s.Elapsed)}
}

func viewQuantiles(s stats.Spread) *quantilesView {
	if s.Count() == 0 {
		return nil
	}
	return &quantilesView{milliseconds(s.Quantile(0.5)), milliseconds(s.Quantile(0.99))}
}
