package will

import (
	"context"
	"errors"
	"fmt"

	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// NoticesHolder is where a stopped scheduler has what it knew of the others' jobs.
const NoticesHolder = "notices"

const noticesHeader = "harrier notices 1\n"

var noticesName = store.Name{Holder: NoticesHolder, Blob: "all"}

// PutNotices writes them to a store that has none.
func PutNotices(ctx context.Context, to store.Peer, notices *wire.Notices) error {
	return put(ctx, to, noticesName, noticesHeader, notices)
}

// GetNotices reads them, if a store has any.
func GetNotices(ctx context.Context, from store.Peer) (notices wire.Notices, _ error) {
	if err := get(ctx, from, noticesName, noticesHeader, &notices); err != nil && !errors.Is(err, ErrUnfinished) {
		return notices, fmt.Errorf("the notices of other schedulers' jobs cannot be read: %w", err)
	}
	return notices, nil
}
