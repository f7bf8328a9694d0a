package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier"
)

const (
	shards      = 50
	maxBelow    = 10_000_000_000
	maxDeadline = 10 * time.Second
	// grace is how long after the deadline a request still waits for a cluster that says nothing.
	grace = time.Second
)

type answer struct {
	// Primes is the sum over the shards that answered.
	Primes   int    `json:"primes"`
	Answered int    `json:"answered"`
	Missing  []span `json:"missing"`
}

func newService(client *harrier.Client) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /primes", func(w http.ResponseWriter, r *http.Request) {
		below, err := strconv.ParseInt(r.FormValue("below"), 10, 64)
		if err != nil || below < 0 || below > maxBelow {
			http.Error(w, fmt.Sprintf("below: give a whole number from 0 to %d", int64(maxBelow)), http.StatusBadRequest)
			return
		}
		deadline, err := time.ParseDuration(cmp.Or(r.FormValue("deadline"), "250ms"))
		if err != nil || deadline <= 0 || deadline > maxDeadline {
			http.Error(w, fmt.Sprintf("deadline: give a time such as 100ms, of at most %s", maxDeadline), http.StatusBadRequest)
			return
		}
		a, err := fanOut(r.Context(), client, below, deadline)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(a)
	})
	return routes
}

// fanOut leaves the deadline to the scheduler, which then ends the late tasks and stops them.
// If the caller hangs up, ctx ends and Map cancels the job.
func fanOut(ctx context.Context, client *harrier.Client, below int64, deadline time.Duration) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, deadline+grace)
	defer cancel()
	spans := make([]span, shards)
	for i := range int64(shards) {
		spans[i] = span{below * i / shards, below * (i + 1) / shards}
	}
	var answered [shards]bool
	a := answer{Missing: []span{}}
	for r, err := range harrier.Map(ctx, client, countPrimes, spans, harrier.WithJob(harrier.JobSpec{Deadline: deadline, Speculate: true})) {
		if err != nil && a.Answered == 0 {
			return a, err
		}
		if err == nil && r.Err == nil {
			a.Primes, a.Answered, answered[r.Index] = a.Primes+r.Value, a.Answered+1, true
		}
	}
	for i, s := range spans {
		if !answered[i] {
			a.Missing = append(a.Missing, s)
		}
	}
	return a, nil
}
