package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// assertion limits a time, the throughput or the error rate, as its unit says.
type assertion struct {
	text, sign string
	name       string // of the mix; empty for all jobs
	unit       Unit
	limit      float64

	// These are for a time.
	series series
	statistic
}

var (
	assertionForm  = regexp.MustCompile(`^\s*(?:(.+):)?\s*([^\s<>=:]+)\s*([<>]=?)\s*([^\s<>]+)\s*$`)
	percentileForm = regexp.MustCompile(`^p(\d\d?(?:\.\d+)?)$`)
)

func parseAssertions(texts, names []string) (all []assertion, err error) {
	for _, text := range texts {
		a, err := parseAssertion(text, names)
		if err != nil {
			return nil, job.Errorf(job.Invalid, "assert: %q: %v", text, err)
		}
		all = append(all, a)
	}
	return all, nil
}

func parseAssertion(text string, names []string) (a assertion, err error) {
	parts := assertionForm.FindStringSubmatch(text)
	if parts == nil {
		return a, errors.New("write a figure, one of < <= > >=, and a limit, like 'p99<300ms', in quotes for the shell")
	}
	a = assertion{text: strings.TrimSpace(text), name: parts[1], sign: parts[3]}
	if a.name != "" && !slices.Contains(names, a.name) {
		return a, fmt.Errorf("no job is called %q; the names are %q", a.name, names)
	}
	switch figure, limit := parts[2], parts[4]; figure {
	case "throughput":
		a.unit = JobsPerSecond
		if a.limit, err = strconv.ParseFloat(strings.TrimSuffix(limit, "/s"), 64); err != nil || math.IsNaN(a.limit) {
			return a, errors.New("the limit is a number of jobs a second, like 500")
		}
	case "errors":
		a.unit = Fraction
		if a.limit, err = parseShare(limit); err == nil && a.limit == 0 && a.sign == "<" {
			return a, errors.New("that can never hold; write errors<=0% to allow none")
		}
	default:
		a.unit = Seconds
		a.limit, err = parseTime(limit)
		err = cmp.Or(a.chooseTime(figure), err)
	}
	return a, err
}

// parseTime refuses a bare number, which means seconds elsewhere in Harrier and milliseconds in k6.
func parseTime(text string) (seconds float64, _ error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number != 0 {
		return 0, fmt.Errorf("the limit needs a unit, like %[1]sms or %[1]ss", text)
	}
	length, err := job.ParseDuration(text)
	return length.Seconds(), err
}

// parseShare refuses a bare 1 or more, which could be meant as a count or as a percentage.
func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	if percent {
		number += "e-2" // dividing could round 0.7% away from 7 jobs in 1,000
	}
	share, err := strconv.ParseFloat(number, 64)
	if err != nil || !(share >= 0 && share <= 1) || share == 1 && !percent {
		return 0, errors.New("the limit is a share of the jobs, like 1% or 0.01")
	}
	return share, nil
}

func (a *assertion) chooseTime(figure string) error {
	of, statistic, _ := strings.Cut(figure, ".")
	if i := slices.Index(seriesNames[:], of); i >= 0 {
		a.series = series(i)
	} else {
		statistic = figure
	}
	if statistic == "p999" {
		statistic = "p99.9"
	}
	switch percentile := percentileForm.FindStringSubmatch(statistic); {
	case a.name != "" && a.series != ofAll:
		return fmt.Errorf("%s is known only for all jobs together; leave out the name", of)
	case statistic == "mean":
		a.mean = true
	case statistic == "max":
		a.quantile = 1
	case percentile != nil:
		a.quantile, _ = strconv.ParseFloat(percentile[1]+"e-2", 64) // the form is that of a number
	default:
		return errors.New("the figure is errors, throughput, mean, max or a percentile such as p99; " +
			"write it like web:p99 for one name, or like long.p99 for short, long, lag, scheduling, queueing or running")
	}
	return nil
}

// verdict has no value if there were no samples.
func (a *assertion) verdict(r *Report) Assertion {
	part := Part{Times: *a.series.in(r), Failed: r.Failed, Rejected: r.Rejected, ErrorRate: r.Live.ErrorRate, Throughput: r.Live.Throughput}
	if a.name != "" {
		part = r.Live.Mix[slices.IndexFunc(r.Live.Mix, func(p Part) bool { return p.Name == a.name })]
	}
	v := Assertion{Text: a.text, Unit: a.unit}
	switch {
	case part.Times.Jobs == 0 && (a.unit != Fraction || part.Failed+part.Rejected == 0):
		return v
	case a.unit == Fraction:
		v.Value = new(part.ErrorRate)
	case a.unit == JobsPerSecond:
		v.Value = new(part.Throughput)
	default:
		times := part.Times.tally.responses
		v.Value, v.AtLeast = new(times.at(a.statistic)), times.isCutOff(a.statistic)
	}
	v.Held = a.holdsFor(*v.Value, v.AtLeast)
	return v
}

// holdsFor takes a value that is known only from below to break any upper limit.
func (a *assertion) holdsFor(value float64, atLeast bool) bool {
	if atLeast && a.sign[0] == '<' {
		return false
	}
	return strings.Contains(a.sign, [...]string{"<", "=", ">"}[cmp.Compare(value, a.limit)+1])
}

// tolerate reports whether an assertion says how many jobs of a name may fail. Otherwise none may.
func tolerate(assertions []assertion, name string) bool {
	return slices.ContainsFunc(assertions, func(a assertion) bool { return a.unit == Fraction && (a.name == "" || a.name == name) })
}

func judge(r *Report, assertions []assertion) {
	forbidden := r.Failed + r.Rejected
	for _, p := range r.Live.Mix {
		if tolerate(assertions, p.Name) {
			forbidden -= p.Failed + p.Rejected
		}
	}
	r.Live.Passed = r.Live.Stopped == "" && r.Live.Cancelled == 0 && (forbidden == 0 || tolerate(assertions, ""))
	for _, a := range assertions {
		verdict := a.verdict(r)
		r.Live.Assertions = append(r.Live.Assertions, verdict)
		r.Live.Passed = r.Live.Passed && verdict.Held
	}
}
