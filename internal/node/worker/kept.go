package worker

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// keptValues is the values in the cache, by the tasks that made them. Those that were made here are pinned until their
// owner frees them or its link ends. Copies are mere cache. Its methods need the lock.
type keptValues struct {
	member *daemon.Member
	byJob  map[proto.JobRef]map[int]pins
	pinned int64 // bytes
}

// pins has for each blob what unpins it, or nil for a copy.
type pins map[job.Blob]func()

func (k *keptValues) of(ref proto.JobRef, index int) pins {
	if k.byJob[ref] == nil {
		k.byJob[ref] = map[int]pins{}
	}
	if k.byJob[ref][index] == nil {
		k.byJob[ref][index] = pins{}
	}
	return k.byJob[ref][index]
}

// keep takes over the pins of an attempt that has ended. They are wanted if its owner is to hear of them.
func (k *keptValues) keep(c *taskContext, made pins, wanted bool) {
	if len(made) == 0 {
		return
	}
	if !wanted || !k.member.Node.Linked(c.owner) {
		for _, unpin := range made {
			unpin()
		}
		if !wanted {
			k.discard([]pins{made})
		}
		return
	}
	kept := k.of(c.jobRef(), c.id.Index)
	for blob, unpin := range made {
		if kept[blob] != nil { // its task has run here before
			unpin()
		} else {
			kept[blob], k.pinned = unpin, k.pinned+blob.Size
		}
	}
}

// noteCopy has a value that was fetched go when the original does.
func (k *keptValues) noteCopy(c *taskContext, found proto.Located) {
	if !k.member.Node.Linked(c.owner) {
		return
	}
	if kept := k.of(c.jobRef(), found.Index); kept[found.Source.Blob] == nil {
		kept[found.Source.Blob] = nil
	}
}

func (k *keptValues) onFree(owner proto.NodeID, m *proto.Free) {
	ref := proto.JobRef{Owner: owner, Job: m.Job}
	if len(m.Tasks) == 0 {
		k.discard(k.releaseJob(ref))
		return
	}
	var freed []pins
	for _, index := range m.Tasks {
		if kept := k.byJob[ref][index]; kept != nil {
			delete(k.byJob[ref], index)
			k.unpin(kept)
			freed = append(freed, kept)
		}
	}
	k.discard(freed)
}

func (k *keptValues) onDiscard(m *proto.Discard) {
	copies := pins{}
	for _, blob := range m.Blobs {
		copies[blob] = nil
	}
	k.discard([]pins{copies})
}

// unlink leaves an owner's values to the cache, since no word of their end might come.
func (k *keptValues) unlink(owner proto.NodeID) {
	for ref := range k.byJob {
		if ref.Owner == owner {
			k.releaseJob(ref)
		}
	}
}

func (k *keptValues) releaseJob(ref proto.JobRef) (released []pins) {
	for _, kept := range k.byJob[ref] {
		k.unpin(kept)
		released = append(released, kept)
	}
	delete(k.byJob, ref)
	return released
}

func (k *keptValues) unpin(kept pins) {
	for blob, unpin := range kept {
		if unpin != nil {
			unpin()
			k.pinned -= blob.Size
		}
	}
}

// discard deletes blobs that nobody will ask for, before they push others out of the cache.
func (k *keptValues) discard(all []pins) {
	node := k.member.Node
	if len(all) == 0 || node.Closed() {
		return
	}
	node.Go(func() {
		for _, freed := range all {
			for blob := range freed {
				k.member.Cache.Discard(blob)
			}
		}
	})
}
