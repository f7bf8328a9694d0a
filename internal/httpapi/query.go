package httpapi

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

// checkQuery refuses unknown parameters: a misspelt ?wait would otherwise look like a success.
func checkQuery(query *fasthttp.Args, known []string) error {
	for name := range query.All() {
		if slices.Contains(known, string(name)) {
			continue
		}
		takes := "none"
		if len(known) > 0 {
			takes = english.WordSeries(known, "and")
		}
		return job.Errorf(job.Invalid, "query: %q is an unknown parameter; this route takes %s", shown(string(name)), takes)
	}
	return nil
}

// queryFlag counts a bare name as true.
func queryFlag(query *fasthttp.Args, name string) (bool, error) {
	text := string(query.Peek(name))
	if text == "" {
		return query.Has(name), nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, job.Errorf(job.Invalid, "query: %s: %q is not true or false", name, shown(text))
	}
	return value, nil
}

// queryOutput reports whether results are to have their stdout and stderr, as they do by default.
func queryOutput(query *fasthttp.Args) (bool, error) {
	wanted, err := queryFlag(query, "output")
	return wanted || !query.Has("output"), err
}

// queryStates takes state=a,b and state=a&state=b alike.
func queryStates(query *fasthttp.Args, parse func([]string) ([]job.State, error)) ([]job.State, error) {
	names := string(bytes.Join(query.PeekMulti("state"), []byte(",")))
	if names == "" {
		return nil, nil
	}
	states, err := parse(strings.Split(names, ","))
	if err != nil {
		return nil, job.Errorf(job.Invalid, "query: state: %v", err)
	}
	return states, nil
}

func queryFilter(query *fasthttp.Args) (job.Filter, error) {
	states, statesErr := queryStates(query, job.ParseJobStates)
	failures, failuresErr := queryFlag(query, "failures")
	filter := job.Filter{States: states, Name: string(query.Peek("name")), Tenant: string(query.Peek("tenant")), Failures: failures}
	return filter, cmp.Or(statesErr, failuresErr)
}

func queryNumber(query *fasthttp.Args, name string, fallback, least, most int) (int, error) {
	if !query.Has(name) {
		return fallback, nil
	}
	text := string(query.Peek(name))
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, job.Errorf(job.Invalid, "query: %s: %q is not a whole number from %d to %d", name, shown(text), least, most)
	}
	return n, nil
}
