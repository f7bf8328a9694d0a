package bench

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

type assertion struct {
	text, sign string
	limit      float64
	measure    func(*Report) (value float64, samples int)
}

var (
	assertionForm = regexp.MustCompile(`^\s*([\w.]+)\s*([<>]=?)\s*(\S+)\s*$`)

	summaries = map[string]func(*Report) Summary{
		"all":        func(r *Report) Summary { return r.All },
		"short":      func(r *Report) Summary { return r.Short },
		"long":       func(r *Report) Summary { return r.Long },
		"lag":        func(r *Report) Summary { return r.Live.Lag },
		"scheduling": func(r *Report) Summary { return r.Live.Scheduling },
		"queueing":   func(r *Report) Summary { return r.Live.Queueing },
		"running":    func(r *Report) Summary { return r.Live.Running },
	}
	statistics = map[string]func(Summary) float64{
		"mean":  func(s Summary) float64 { return s.Mean },
		"p50":   func(s Summary) float64 { return s.P50 },
		"p90":   func(s Summary) float64 { return s.P90 },
		"p99":   func(s Summary) float64 { return s.P99 },
		"p999":  func(s Summary) float64 { return s.P999 },
		"p99.9": func(s Summary) float64 { return s.P999 },
	}
)

func parseAssertion(text string) (a assertion, err error) {
	refuse := func(problem string) (assertion, error) {
		return a, job.Errorf(job.Invalid, "assert: %q: %s", text, problem)
	}
	parts := assertionForm.FindStringSubmatch(text)
	if parts == nil {
		return refuse("write a figure, one of < <= > >=, and a limit, like 'all.p99<300ms', in quotes for the shell")
	}
	a = assertion{text: strings.TrimSpace(text), sign: parts[2]}
	if parts[1] == "throughput" {
		a.measure = func(r *Report) (float64, int) { return r.Live.Throughput, r.All.Jobs }
		if a.limit, err = strconv.ParseFloat(parts[3], 64); err != nil || math.IsNaN(a.limit) {
			return refuse("the limit is a number of jobs a second, like 500")
		}
		return a, nil
	}
	of, name, _ := strings.Cut(parts[1], ".")
	summary, statistic := summaries[of], statistics[name]
	if summary == nil || statistic == nil {
		return refuse("the figure is throughput, or one of all, short, long, lag, scheduling, queueing and running with .mean, .p50, .p90, .p99 or .p999")
	}
	limit, err := job.ParseDuration(parts[3])
	if err != nil {
		return refuse(err.Error())
	}
	a.limit = limit.Seconds()
	a.measure = func(r *Report) (float64, int) { return statistic(summary(r)), summary(r).Jobs }
	return a, nil
}

func judge(r *Report, assertions []assertion) {
	r.Live.Passed = r.Failed+r.Rejected+r.Live.Cancelled == 0
	for _, a := range assertions {
		verdict := Assertion{Text: a.text}
		if value, samples := a.measure(r); samples > 0 {
			sign := [...]string{"<", "=", ">"}[cmp.Compare(value, a.limit)+1]
			verdict.Value, verdict.Held = &value, strings.Contains(a.sign, sign)
		}
		r.Live.Assertions = append(r.Live.Assertions, verdict)
		r.Live.Passed = r.Live.Passed && verdict.Held
	}
}

const (
	// sweepPrecision is the ratio between a rate that failed and one that passed at which a sweep ends.
	sweepPrecision = 1.05
	// sweepHalvings is how often a sweep lowers its first rate before it gives up.
	sweepHalvings = 5
)

// sweep doubles or halves the rate until one has passed and one has failed, and then bisects.
func sweep(rate float64, measure func(rate float64) (*Report, error)) (*Report, error) {
	var steps []*Report
	var passed, failed float64
	var shown *Report
	var err error
	for more := true; more; {
		var step *Report
		if step, err = measure(rate); err != nil {
			shown = cmp.Or(shown, step)
			break
		}
		steps = append(steps, step)
		if step.Live.Passed {
			passed = rate
		} else {
			failed = rate
		}
		if step.Live.Passed || passed == 0 {
			shown = step
		}
		switch {
		case failed == 0:
			rate *= 2
			more = rate <= maxRate
		case passed == 0:
			rate /= 2
			more = len(steps) <= sweepHalvings && rate >= minRate
		default:
			rate = math.Sqrt(passed * failed)
			more = failed > passed*sweepPrecision
		}
	}
	if shown == nil {
		return nil, err
	}
	// A copy, or the report would hold itself.
	whole, live := *shown, *shown.Live
	whole.Live, live.Sweep = &live, steps
	return &whole, err
}
