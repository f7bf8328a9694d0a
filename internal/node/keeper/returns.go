package keeper

import (
	"maps"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store"
)

// ForGood claims what must stay for as long as its job does.
var ForGood store.Attempt

// Returns is the claims on the files that the tasks of an open job return. An attempt has one claim on each of its
// blobs, however often it tries to send them. A nil Returns counts nothing.
type Returns struct {
	claims *Claims

	mu        sync.Mutex
	by        map[store.Attempt]map[job.Blob]bool
	undecided map[store.Attempt]bool
}

// NewReturns is for a job whose tasks have returned nothing yet.
func (k *Keeper) NewReturns(jobID string) *Returns {
	return &Returns{claims: k.NewClaims(jobID), by: map[store.Attempt]map[job.Blob]bool{}, undecided: map[store.Attempt]bool{}}
}

// Claim keeps some blobs until the attempt is released.
func (r *Returns) Claim(a store.Attempt, blobs ...job.Blob) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.by[a] == nil {
		r.by[a], r.undecided[a] = map[job.Blob]bool{}, true
	}
	for _, blob := range blobs {
		if !r.by[a][blob] {
			r.by[a][blob] = true
			r.claims.Claim(blob)
		}
	}
}

// Undecided is the attempts that have claims, and have been neither accepted nor released.
func (r *Returns) Undecided() []store.Attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.undecided, ForGood)
	return slices.Collect(maps.Keys(r.undecided))
}

// Accept is for attempts whose files are those of a result.
func (r *Returns) Accept(attempts ...store.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range attempts {
		delete(r.undecided, a)
	}
}

// Release ends all the claims of some attempts.
func (r *Returns) Release(attempts ...store.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range attempts {
		r.claims.Unclaim(slices.Collect(maps.Keys(r.by[a]))...)
		delete(r.by, a)
		delete(r.undecided, a)
	}
}

// Shed takes the blobs that nobody claims out of the store.
func (r *Returns) Shed() error { return r.claims.Shed() }

// Save gives the claims.
func (r *Returns) Save() (uploads []will.Upload) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for a, blobs := range r.by {
		uploads = append(uploads, will.Upload{Index: a.Index, Attempt: a.Number, Blobs: slices.Collect(maps.Keys(blobs))})
	}
	return uploads
}

// Restore is as that of Claims.
func (r *Returns) Restore(uploads []will.Upload) error {
	if r == nil {
		return nil
	}
	for _, u := range uploads {
		r.Claim(store.Attempt{Index: u.Index, Number: u.Attempt}, u.Blobs...)
	}
	return r.claims.Restore(nil, nil)
}
