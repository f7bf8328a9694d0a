package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// WatchWorkers passes on the present workers as joining, and then each change, until use reports
// false. After a move to another scheduler it passes on how that one's workers differ.
func (c *Client) WatchWorkers(ctx context.Context, use func(job.WorkerChange) bool) error {
	known := map[uint64]job.Worker{}
	for cursor := ""; ; {
		var answer wire.Reply
		err := c.atHome(ctx, false, func(home *conn) error {
			answered, err := home.ask(ctx, &wire.WatchWorkers{Cursor: cursor}, nil)
			if err == nil {
				answer = answered.reply
			} else if session.Unavailable(err) && home.failure() != nil {
				return nil //nolint:nilerr // it may have waited for hours, so the timeout starts anew
			}
			return err
		})
		if err != nil {
			return err
		}
		var changes []job.WorkerChange
		switch answer := answer.(type) {
		case *wire.Roster:
			cursor, changes = answer.Cursor, differences(known, answer.Workers)
		case *wire.RosterChanges:
			cursor, changes = answer.Cursor, answer.Changes
		case nil: // the link was lost
		default:
			return wrongReply(answer)
		}
		for _, change := range changes {
			known[change.Worker.Boot] = change.Worker
			if change.Left {
				delete(known, change.Worker.Boot)
			}
			if !use(change) {
				return nil
			}
		}
	}
}

func differences(known map[uint64]job.Worker, present []job.Worker) (changes []job.WorkerChange) {
	gone := maps.Clone(known)
	for _, worker := range present {
		if _, was := gone[worker.Boot]; !was {
			changes = append(changes, job.WorkerChange{Worker: worker})
		}
		delete(gone, worker.Boot)
	}
	slices.SortFunc(changes, func(a, b job.WorkerChange) int { return cmp.Compare(a.Worker.Name, b.Worker.Name) })
	// A worker that was restarted leaves before its successor joins.
	var left []job.WorkerChange
	for _, worker := range gone {
		left = append(left, job.WorkerChange{Worker: worker, Left: true})
	}
	return append(left, changes...)
}
