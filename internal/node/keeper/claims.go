package keeper

import (
	"context"
	"errors"
	"sync"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store"
)

// Claims counts the uses of the blobs in one holder of an open job, so that more data than the store has room for can
// pass through that job. It must be told of each blob before the holder is given that. A use that is never settled
// only keeps a blob until the holder goes. A nil Claims counts nothing.
type Claims struct {
	keeper *Keeper
	jobID  string
	holder string

	mu        sync.Mutex // held while a blob is removed, so that a new claim comes before that or after it
	uses      map[job.Blob]int
	manifests map[job.Blob]int // the tasks that were sent each
	spare     []job.Blob
}

// NewClaims is for a holder that has no blob yet.
func (k *Keeper) NewClaims(holder string) *Claims {
	jobID, _ := JobOf(holder)
	return &Claims{keeper: k, jobID: jobID, holder: holder, uses: map[job.Blob]int{}, manifests: map[job.Blob]int{}}
}

// Claim counts a use of some blobs.
func (cl *Claims) Claim(blobs ...job.Blob) {
	if cl == nil {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, blob := range blobs {
		cl.uses[blob]++
	}
}

// ClaimSent counts a use of some of a cargo's manifests, each as often as it is named.
func (cl *Claims) ClaimSent(c *Cargo, manifests []job.Blob) {
	if cl == nil {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, manifest := range manifests {
		cl.manifests[manifest]++
		if cl.manifests[manifest] == 1 {
			cl.uses[manifest]++
			for _, blob := range c.listed[manifest] {
				cl.uses[blob]++
			}
		}
	}
}

// Settle ends a use of a manifest and its blobs, for one of the tasks that were sent it.
func (cl *Claims) Settle(ctx context.Context, manifest job.Blob) error {
	if !cl.endsUseOf(manifest) {
		return nil
	}
	m, err := files.Read(ctx, cl.keeper, cl.jobID, manifest)
	if err != nil {
		return err
	}
	cl.Unclaim(append(m.Blobs(), manifest)...)
	return nil
}

// Unclaim ends a use of some blobs.
func (cl *Claims) Unclaim(blobs ...job.Blob) {
	if cl == nil {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, blob := range blobs {
		switch cl.uses[blob] {
		case 0:
		case 1:
			delete(cl.uses, blob)
			cl.spare = append(cl.spare, blob)
		default:
			cl.uses[blob]--
		}
	}
}

// endsUseOf is false while other tasks were sent the same manifest.
func (cl *Claims) endsUseOf(manifest job.Blob) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.manifests[manifest] > 1 {
		cl.manifests[manifest]--
		return false
	}
	delete(cl.manifests, manifest)
	return true
}

// Shed takes the blobs that have no use out of the holder.
func (cl *Claims) Shed() (err error) {
	if cl == nil {
		return nil
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, blob := range cl.spare {
		if cl.uses[blob] == 0 {
			err = errors.Join(err, cl.keeper.member.Store.Remove(store.BlobIn(cl.holder, blob.Ref)))
		}
	}
	cl.spare = nil
	return err
}

// Save gives the uses of all blobs, and the tasks that were sent each manifest.
func (cl *Claims) Save() (blobs, manifests []will.Count) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for blob, uses := range cl.uses {
		blobs = append(blobs, will.Count{Blob: blob, Uses: uses})
	}
	for manifest, tasks := range cl.manifests {
		manifests = append(manifests, will.Count{Blob: manifest, Uses: tasks})
	}
	return blobs, manifests
}

// Restore adds what Save gave. Any other file in the holder can then be shed, since it was copied before its last use ended.
func (cl *Claims) Restore(blobs, manifests []will.Count) error {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, c := range blobs {
		cl.uses[c.Blob] += c.Uses
	}
	for _, c := range manifests {
		cl.manifests[c.Blob] += c.Uses
	}
	entries, err := cl.keeper.member.Store.List(cl.holder, "")
	for _, e := range entries {
		if e.Finished() && e.Blob == store.BlobIn(cl.holder, e.Ref).Blob {
			cl.spare = append(cl.spare, job.Blob{Ref: e.Ref, Size: e.Size})
		}
	}
	return err
}
