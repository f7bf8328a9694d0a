package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	lru "github.com/hashicorp/golang-lru"
	"golang.org/x/sync/singleflight"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// cachedRows is of how many archives a reader keeps the rows.
const cachedRows = 8

// Reader reads the archives in a store, from any goroutine.
type Reader struct {
	from    store.Peer
	cache   *lru.Cache // rows, by holder
	loading singleflight.Group
}

// NewReader touches no disk.
func NewReader(from store.Peer) *Reader {
	cache, _ := lru.New(cachedRows) // the size is valid
	return &Reader{from: from, cache: cache}
}

// body is a blob without its first line.
func (r *Reader) body(ctx context.Context, holder, blob string) ([]byte, error) {
	data, err := r.read(ctx, store.Name{Holder: holder, Blob: blob}, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	end, version := bytes.IndexByte(data, '\n')+1, 0
	switch _, err := fmt.Sscanf(string(data[:end]), headerText, &version); {
	case err != nil || version < 1:
		return nil, errors.New("it names no format")
	case version > formatVersion:
		return nil, fmt.Errorf("it has format %d, and this program reads format %d; upgrade harrier", version, formatVersion)
	}
	return data[end:], nil
}

// read refuses a blob that is not finished, such as a copy that was cut short, which would look like one with fewer jobs.
func (r *Reader) read(ctx context.Context, name store.Name, offset, most int64) (all []byte, _ error) {
	for {
		data, info, err := r.from.Read(ctx, name, offset+int64(len(all)), 0)
		switch {
		case err != nil:
			return nil, err
		case !info.Finished():
			return nil, fmt.Errorf("the blob %s is not whole", name)
		}
		size := min(most, info.Size-offset)
		if int64(len(data)) >= size && all == nil {
			return data[:max(0, size)], nil
		}
		if all == nil {
			all = make([]byte, 0, size)
		}
		all = append(all, data[:min(len(data), cap(all)-len(all))]...)
		if len(all) == cap(all) {
			return all, nil
		}
	}
}

// rows are shared, and must not be changed.
func (r *Reader) rows(ctx context.Context, holder string) ([]Row, error) {
	if rows, ok := r.cache.Get(holder); ok {
		return rows.([]Row), nil
	}
	rows, err, _ := r.loading.Do(holder, func() (any, error) {
		var rows []Row
		data, err := r.body(ctx, holder, rowsBlob)
		for err == nil && len(data) > 0 {
			rows = append(rows, Row{})
			data, err = rows[len(rows)-1].UnmarshalMsg(data)
		}
		if err == nil {
			r.cache.Add(holder, rows)
		}
		return rows, err
	})
	return rows.([]Row), err
}

// anyMatches reports whether some job in an archive meets a filter.
func (r *Reader) anyMatches(ctx context.Context, holder string, filter *job.Filter) (bool, error) {
	data, err := r.body(ctx, holder, labelsBlob)
	var s job.Status
	for err == nil && len(data) > 0 {
		var l label
		data, err = l.UnmarshalMsg(data)
		s.Name, s.Command, s.Tenant, s.State, s.Counts.Failed = l.Name, l.Command, l.Tenant, l.State, 0
		if l.Failures {
			s.Counts.Failed = 1
		}
		if err == nil && filter.Matches(&s) {
			return true, nil
		}
	}
	return false, err
}

func (r *Reader) whole(ctx context.Context, holder string, row *Row) (*Job, error) {
	data, err := r.read(ctx, store.Name{Holder: holder, Blob: jobsBlob}, row.Offset, row.Size)
	if err != nil {
		return nil, err
	}
	j := &Job{Row: *row}
	// Some fields point into what they were read from, and must not keep a whole block alive.
	if len(data) < store.BlockSize {
		data = bytes.Clone(data)
	}
	if _, err := j.Saved.UnmarshalMsg(data); err != nil {
		return nil, err
	}
	if j.Saved.ID != row.Number || !j.Saved.State.Ended() {
		return nil, fmt.Errorf("job %d is not where its row says", row.Number)
	}
	return j, nil
}

// Each passes on every job of an archive.
func (r *Reader) Each(ctx context.Context, holder string, use func(*Job)) error {
	rows, err := r.rows(ctx, holder)
	if err == nil {
		_, err = r.body(ctx, holder, labelsBlob)
	}
	var data []byte
	if err == nil {
		data, err = r.body(ctx, holder, jobsBlob)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		j := &Job{Row: rows[i]}
		if data, err = j.Saved.UnmarshalMsg(data); err == nil {
			use(j)
		}
	}
	return err
}
