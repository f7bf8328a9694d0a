// Package keeper is a scheduler's store as the owners of jobs use it. A blob of an ordinary job is just in the scheduler's
// folder. One of a durable job is finished only once most of the journal's voters have it, and is read from whichever has it.
// The same holds for the files that a job is sent, which come as a [Cargo], and for those that its tasks return.
package keeper

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// askTimeout is how long another central may take to say whether it has a blob.
const askTimeout = 3 * time.Second

// Peers is the journal's peers at one moment.
type Peers struct {
	Voters     int      // in all; zero unless this scheduler is a peer
	OtherAddrs []string // of the other voters, as far as they are known
}

// Keeper implements [store.Peer] and [store.Blobs]. A holder's name is an owner's id in hex, a hyphen and anything else, as a job's id is.
type Keeper struct {
	member     *daemon.Member
	peers      func() Peers
	wanted     func(holder string) bool
	schedulers func() []string
	copies     transfers
	tend       chan struct{}
	sweep      chan struct{}
	readings   readings
	shortage   shortage
}

// New makes a scheduler's keeper. Wanted says whether a holder's blobs should be here. It is called without any lock, and may be slow.
// Schedulers gives the addresses of the others, in a list of its own.
func New(member *daemon.Member, peers func() Peers, wanted func(holder string) bool, schedulers func() []string) *Keeper {
	return &Keeper{
		member: member, peers: peers, wanted: wanted, schedulers: schedulers, tend: make(chan struct{}, 1), sweep: make(chan struct{}, 1),
		readings: readings{at: map[string]time.Time{}},
	}
}

func durable(holder string) bool { return wire.OwnerOfHolder(holder).Durable() }

func (k *Keeper) own() store.Local { return store.Local{Store: k.member.Store, Sync: true} }

// others is the stores of the other centrals that may have a holder's blobs.
func (k *Keeper) others(holder string) (others []store.Peer) {
	if durable(holder) {
		for _, addr := range k.peers().OtherAddrs {
			others = append(others, k.member.Stores.At(addr, remote.Copies))
		}
	}
	return others
}

func (k *Keeper) cached() store.Blobs { return k.member.Cache.Blobs() }

func (k *Keeper) checkWanted(holder string) error {
	if !k.wanted(holder) {
		return job.Errorf(job.NotFound, "%s has no job %.100s", k.member.Node.Name, holder)
	}
	return nil
}

// Append refuses with [job.NotFound] to begin a blob for a holder that is not wanted.
func (k *Keeper) Append(_ context.Context, name store.Name, offset int64, data []byte) (store.Info, error) {
	if offset == 0 {
		if err := k.checkWanted(name.Holder); err != nil {
			return store.Info{}, err
		}
	}
	return k.member.Store.Append(name, offset, data)
}

// Finish fails with [job.Unavailable] while too few centrals answer, and with their reason if they refuse. It may be called again.
func (k *Keeper) Finish(ctx context.Context, name store.Name, want store.Info) (store.Info, error) {
	info, err := k.member.Store.Finish(name, want, durable(name.Holder))
	if err != nil || !durable(name.Holder) {
		return info, err
	}
	return info, k.atMostCentrals(ctx, func(addr string, done chan<- error) {
		k.copies.start(k.member.Node, transfer{name, addr}, done, func() error {
			_, err := store.Copy(k.member.Node.Life, k.member.Stores.At(addr, remote.Copies), k.own(), name)
			return err
		})
	})
}

// awaitCopies prefers a reason that may pass, such as a central that is down, to one that will not.
func awaitCopies(ctx context.Context, done <-chan error, started, needed int) error {
	var cause error = job.Errorf(job.Unavailable, "too few of the centrals that keep durable jobs are in reach")
	for failed := 0; started > 0 && needed > 0; started-- {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-done:
			if err == nil {
				needed--
				continue
			}
			if failed == 0 || errors.Is(err, job.Unavailable) {
				cause = err
			}
			failed++
		}
	}
	if needed > 0 {
		return cause
	}
	return nil
}

// Read turns to the other centrals for a durable job's blob that is missing here, is damaged, or may have ended there.
// A reader that waits follows an attempt that writes here, and must not be held up by a central that is silent.
func (k *Keeper) Read(ctx context.Context, name store.Name, offset int64, wait time.Duration) ([]byte, store.Info, error) {
	k.NoteRead(name.Holder)
	data, info, err := k.member.Store.Read(ctx, name, offset, wait)
	if err == nil && info.Finished() || ctx.Err() != nil || wait > 0 && !errors.Is(err, store.ErrDamaged) || len(data) > 0 && k.member.Store.Grows(name) {
		return data, info, err
	}
	others := k.others(name.Holder)
	other, unreached := finishedAt(ctx, others, name)
	switch {
	case other != nil:
		k.mend(name, other, errors.Is(err, store.ErrDamaged))
		return other.Read(ctx, name, offset, 0)
	case errors.Is(err, job.NotFound) && unreached > len(others)/2: // they may be the majority that has it
		return nil, info, job.Errorf(job.Unavailable, "%s is not at %s, and the other centrals do not answer", name, k.member.Node.Name)
	}
	return data, info, err
}

// finishedAt is the first of some stores to say that it has a blob finished. If none does, unreached is how many gave no answer.
func finishedAt(ctx context.Context, stores []store.Peer, name store.Name) (_ store.Peer, unreached int) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	type answer struct {
		from store.Peer
		info store.Info
		err  error
	}
	answers := make(chan answer, len(stores))
	for _, s := range stores {
		go func() {
			_, info, err := s.Read(ctx, name, store.PastAnyEnd, 0)
			answers <- answer{s, info, err}
		}()
	}
	for range stores {
		switch a := <-answers; {
		case a.err == nil && a.info.Finished():
			return a.from, 0
		case a.err != nil && !errors.Is(a.err, job.NotFound):
			unreached++
		}
	}
	return nil, unreached
}

// Growing lists the blobs that are growing here.
func (k *Keeper) Growing(_ context.Context, holder string) ([]store.Entry, error) {
	return k.member.Store.Growing(holder), nil
}

// List adds, for a durable job, the blobs that other centrals in reach have finished.
func (k *Keeper) List(ctx context.Context, holder, prefix string) ([]store.Entry, error) {
	entries, err := k.member.Store.List(holder, prefix)
	for _, other := range k.others(holder) {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		theirs, _ := other.List(asking, holder, prefix) // a majority has each, so one that is down hides none
		cancel()
		entries = append(slices.DeleteFunc(theirs, func(e store.Entry) bool { return !e.Finished() }), entries...)
	}
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Blob, b.Blob) })
	return slices.CompactFunc(entries, func(a, b store.Entry) bool { return a.Blob == b.Blob }), err
}

// Holders lists those that are here.
func (k *Keeper) Holders(context.Context) ([]string, error) { return k.member.Store.Holders() }
