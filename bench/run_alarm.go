package bench

import (
	"fmt"
	"math"
	"sync"
)

// A run stops early once a limit's bad jobs are so many standard deviations, and so many jobs, beyond
// its allowance. It is asked every second, so the usual two deviations would stop many a good run.
const alarmDeviations, alarmJobs = 4, 2

// earlyStop is why a run was ended by its own assertions. It is a verdict, and no error of Run.
type earlyStop string

func (e earlyStop) Error() string { return string(e) }

// alarm watches a run for RunConfig.StopEarly. A limit on errors or on a percentile allows a share of
// bad jobs, so two counts judge it, and nothing has to read a histogram while jobs wait. A nil one never rings.
type alarm struct {
	assertions []assertion
	run        *track

	mu        sync.Mutex
	watches   []watch
	forbidden string // the first error that no assertion covers
}

type watch struct {
	assertion
	allowed   float64
	bad, seen int
}

func newAlarm(assertions []assertion, run *track) *alarm {
	a := &alarm{assertions: assertions, run: run}
	for _, limit := range assertions {
		switch {
		case limit.sign[0] != '<':
		case limit.unit == Fraction:
			a.watches = append(a.watches, watch{assertion: limit, allowed: limit.limit})
		case limit.unit == Seconds && !limit.mean:
			a.watches = append(a.watches, watch{assertion: limit, allowed: 1 - limit.quantile})
		}
	}
	return a
}

func (w *watch) covers(name string) bool { return w.name == "" || w.name == name }

// sending gives an unfinished job the benefit of the doubt, since errors tend to come back sooner than results.
func (a *alarm) sending(name string) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range a.watches {
		if w := &a.watches[i]; w.unit == Fraction && w.covers(name) {
			w.seen++
		}
	}
}

func (a *alarm) ended(r *record) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.isError() && a.forbidden == "" && !tolerate(a.assertions, r.Name) {
		a.forbidden = "a job did not succeed, and no assertion on errors allows that"
	}
	for i := range a.watches {
		w := &a.watches[i]
		switch took, belongs := w.series.of(r, a.run.Cutoff); {
		case !w.covers(r.Name):
		case w.unit == Fraction && r.isError():
			w.bad++
		case w.unit == Seconds && belongs && a.run.times(r):
			if w.seen++; !w.holdsFor(took.Seconds(), w.series.isCutOff(r)) {
				w.bad++
			}
		}
	}
}

// check returns an earlyStop, or nil.
func (a *alarm) check() error {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.watches {
		most := w.allowed * float64(w.seen)
		if w.allowed > 0 {
			most += alarmDeviations*math.Sqrt(most*(1-w.allowed)) + alarmJobs
		}
		if float64(w.bad) > most {
			return earlyStop(fmt.Sprintf("%s was broken by %d of %d jobs", w.text, w.bad, w.seen))
		}
	}
	if a.forbidden != "" {
		return earlyStop(a.forbidden)
	}
	return nil
}
