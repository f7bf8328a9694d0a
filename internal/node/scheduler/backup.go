package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// CheckStore says whether the store of a stopped peer has every archive that its journal names, every result with its output and files,
// and the files of the unfinished jobs. It also reads the charter.
// A peer that was behind may lack some, as may a copy that was made while it ran. The store is in the data folder if storeDir is empty.
func CheckStore(ctx context.Context, dataDir, storeDir string) error {
	var state sharedLedger
	id, err := journal.Replay(dataDir, &state)
	if err != nil {
		return err
	}
	if _, err := charter.Load(dataDir); err != nil {
		return err
	}
	storeDir = cmp.Or(storeDir, filepath.Join(dataDir, storeInDataDir))
	c := storeCheck{blobs: store.New(store.Config{Dir: storeDir, Owner: "this copy"}), prefix: wire.PrefixOf(proto.JournalID(id))}
	if err := c.blobs.Open(); err != nil {
		return err
	}
	defer c.blobs.Close()
	saved, reader := state.copy(), archive.NewReader(store.Local{Store: c.blobs})
	for i := range saved.jobs {
		c.checkJob(ctx, &saved.jobs[i])
	}
	for _, a := range saved.archives {
		if err := reader.Each(ctx, a.Holder, func(j *archive.Job) { c.checkJob(ctx, &j.Saved) }); err != nil {
			c.lacks(ledger.JobSet(a.Jobs).Count(), err)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if c.first == nil {
		return nil
	}
	return fmt.Errorf("%d of its jobs are not whole (%w); before you start it, copy %s from another peer or backup over its own",
		c.incomplete, c.first, filepath.Join(storeDir, "held"))
}

type storeCheck struct {
	blobs      *store.Store
	prefix     wire.JobPrefix
	incomplete int // jobs
	first      error
}

func (c *storeCheck) lacks(jobs int, cause error) {
	c.incomplete, c.first = c.incomplete+jobs, cmp.Or(c.first, cause)
}

func (c *storeCheck) checkJob(ctx context.Context, j *ledger.SavedJob) {
	history := results.History{JobID: c.prefix.ID(j.ID), Log: j.Results, Blobs: store.Local{Store: c.blobs}}
	lacking := c.checkSent(history.JobID, j)
	check := func(part *job.Log) { lacking = cmp.Or(lacking, c.checkOutput(history.JobID, part)) }
	if err := history.Each(ctx, func(*job.Spill) bool { return lacking == nil }, check); err != nil {
		lacking = err
	}
	if lacking != nil {
		c.lacks(1, lacking)
	}
}

func (c *storeCheck) checkOutput(id string, log *job.Log) (err error) {
	for cursor := (job.Cursor{Next: log.FirstInMemory()}); cursor.Next < log.Count && err == nil; {
		for data := log.Read(&cursor); len(data) > 0 && err == nil; {
			var r job.Result
			data, err = r.UnmarshalMsg(data)
			if p := r.Process; err == nil && p != nil && p.Stored {
				err = cmp.Or(c.checkBlob(store.OutputOf(id, r.Index, r.Attempt, job.Stdout), p.StdoutSize),
					c.checkBlob(store.OutputOf(id, r.Index, r.Attempt, job.Stderr), p.StderrSize))
			}
			if err == nil && r.Made != nil && r.Made.Files != nil {
				err = c.checkFiles(id, *r.Made.Files)
			}
		}
	}
	return err
}

func (c *storeCheck) checkSent(id string, j *ledger.SavedJob) error {
	if j.State.Ended() || !j.Sealed {
		return nil
	}
	holder, checked := keeper.SentHolder(id), map[job.Blob]bool{}
	tasks, err := ledger.DecodeTasks(j)
	if shared := j.Spec.SharedBlob; err == nil && shared != nil {
		err = c.checkBlob(store.BlobIn(holder, shared.Ref), shared.Size)
	}
	for _, manifest := range manifestsOf(j.Spec.Send, tasks) {
		if err == nil && !checked[manifest] {
			checked[manifest], err = true, c.checkFiles(holder, manifest)
		}
	}
	return err
}

func (c *storeCheck) checkFiles(holder string, manifest job.Blob) error {
	m, err := files.Load(manifest, func(blob job.Blob) (io.ReadCloser, error) { return c.blobs.OpenBlob(store.BlobIn(holder, blob.Ref)) })
	for _, blob := range m.Blobs() {
		err = cmp.Or(err, c.checkBlob(store.BlobIn(holder, blob.Ref), blob.Size))
	}
	return err
}

// checkBlob reads the last byte, since a copy may have a blob's sums and only its start.
func (c *storeCheck) checkBlob(name store.Name, size int64) error {
	if size == 0 {
		return nil
	}
	_, info, err := c.blobs.Read(context.Background(), name, size-1, 0)
	if err == nil && (!info.Finished() || info.Size != size) {
		return fmt.Errorf("the blob %s is not whole", name)
	}
	return err
}
