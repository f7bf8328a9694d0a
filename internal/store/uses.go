package store

import (
	"maps"
	"sync"
)

// uses is what a store knows in memory: which blobs are in use, and which have grown since it was opened.
type uses struct {
	mu      sync.Mutex
	inUse   map[Name]*use
	growing map[string]map[string]int64 // sizes, by holder and blob
}

// use lets one goroutine at a time change a blob, and others wait for that.
type use struct {
	writing sync.Mutex
	users   int
	changed chan struct{} // nil while nobody waits
}

func (b *uses) acquire(name Name) *use {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inUse == nil {
		b.inUse, b.growing = map[Name]*use{}, map[string]map[string]int64{}
	}
	u := b.inUse[name]
	if u == nil {
		u = &use{}
		b.inUse[name] = u
	}
	u.users++
	return u
}

func (b *uses) release(name Name, u *use) {
	b.mu.Lock()
	defer b.mu.Unlock()
	u.users--
	if u.users == 0 {
		delete(b.inUse, name)
	}
}

// nextChange is closed when an acquired blob next grows, is finished or is removed.
func (b *uses) nextChange(u *use) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if u.changed == nil {
		u.changed = make(chan struct{})
	}
	return u.changed
}

// noteChange takes the size of an acquired blob that is growing, or -1 for one that no longer is.
func (b *uses) noteChange(name Name, u *use, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if u.changed != nil {
		close(u.changed)
		u.changed = nil
	}
	sizes := b.growing[name.Holder]
	switch {
	case size >= 0 && sizes == nil:
		b.growing[name.Holder] = map[string]int64{name.Blob: size}
	case size >= 0:
		sizes[name.Blob] = size
	default:
		delete(sizes, name.Blob)
		if len(sizes) == 0 {
			delete(b.growing, name.Holder)
		}
	}
}

func (b *uses) growingOf(holder string) map[string]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.growing[holder])
}

func (b *uses) grows(name Name) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, grows := b.growing[name.Holder][name.Blob]
	return grows
}

func (b *uses) forgetHolder(holder string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.growing, holder)
}
