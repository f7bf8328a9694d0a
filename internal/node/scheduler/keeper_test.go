package scheduler

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

// awaitFinished returns once a blob is finished in a scheduler's own store.
func awaitFinished(t *testing.T, s *Scheduler, name store.Name) {
	for info := (store.Info{}); !info.Finished(); {
		_, info, _ = s.Member.Store.Read(t.Context(), name, 1<<62, time.Second)
	}
}

func TestBlobOfADurableJobOutlivesItsCentralsOneByOne(t *testing.T) {
	t.Parallel()
	k, centrals := startKeeping(t), map[string]*Scheduler{}
	start := func() {
		s := k.central(Config{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	for range 3 {
		start()
	}
	j := Submit(t, k.client, durably, Repeat(1, job.Task{Func: "gate"}))
	defer close(k.gate.Open)
	leader := func() *Scheduler { return centrals[Must(k.client.Status(t.Context(), j.ID()))(t).Scheduler] }
	at := func(s *Scheduler) store.Peer { return k.front.Member.Stores.At(s.Addr(), remote.Kept) }
	name, data := store.Name{Holder: j.ID(), Blob: "value"}, bytes.Repeat([]byte("0123456789"), store.BlockSize/4)
	first := leader()
	Must(store.Put(t.Context(), at(first), name, data))(t)
	first.Close()
	delete(centrals, first.Name())
	mustRead := func(s *Scheduler) {
		t.Helper()
		if got, err := store.Get(t.Context(), at(s), name, 0, 1<<40); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%s gives %d bytes: %v", s.Name(), len(got), err)
		}
	}
	second := leader()
	mustRead(second)

	start()
	for _, s := range centrals {
		awaitFinished(t, s, name)
	}
	if err := os.WriteFile(filepath.Join(second.cfg.StoreDir, "held", name.String()), make([]byte, len(data)), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRead(second)
}

func TestKeeperTakesNoBlobOfAJobThatItLacks(t *testing.T) {
	s := startScheduler(t, Config{})
	j := Submit(t, s.Client(), job.Spec{WaitForWorkers: true}, Repeat(1, job.Task{Func: "noop"}))
	kept := s.Member.Stores.At(s.Addr(), remote.Kept)
	Must(store.Put(t.Context(), kept, store.Name{Holder: j.ID(), Blob: "value"}, nil))(t)
	if _, err := store.Put(t.Context(), kept, store.Name{Holder: j.ID() + "0", Blob: "value"}, nil); !errors.Is(err, job.NotFound) {
		t.Errorf("got %v", err)
	}
	stranger := remote.NewClient(link.Credentials{Token: "wrong"})
	defer stranger.Close()
	if _, err := stranger.At(s.Addr(), remote.Copies).Holders(t.Context()); !errors.Is(err, job.Unauthorized) {
		t.Errorf("without the token: %v", err)
	}
}
