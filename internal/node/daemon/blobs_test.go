package daemon

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

// listeningMember uses TLS, and has a store of some size.
func listeningMember(t testing.TB, storeSize int64) *Member {
	dir := filepath.Join(t.TempDir(), "tls")
	if err := certs.Init(dir, nil); err != nil {
		t.Fatal(err)
	}
	secure, err := certs.LoadMember(dir)
	if err != nil {
		t.Fatal(err)
	}
	m, err := NewMember(Config{Token: "secret", TLS: secure, StoreDir: t.TempDir(), StoreSize: storeSize},
		Role{Kind: gossip.Worker, OnMembers: func([]gossip.Member) {}, OnValue: func(uint64, string, []byte) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Stop)
	if err := m.Listen(gossip.Member{}, nil); err != nil {
		t.Fatal(err)
	}
	return m
}

func randomBlob(size int) ([]byte, job.Blob) {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data, job.BlobOf(data)
}

func TestEveryMemberServesItsCacheUnderTheToken(t *testing.T) {
	m := listeningMember(t, 8<<20)
	blobs := m.Stores.BlobsAt(m.Addr())
	data, blob := randomBlob(3<<20 + 5)
	for range 2 { // the second time it is answered before it has been sent
		if err := blobs.Put(t.Context(), "", blob, bytes.NewReader(data)); err != nil {
			t.Fatal(err)
		}
	}
	r, err := blobs.Get(t.Context(), "any", blob, 7)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data[7:]) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}

	other := remote.NewClient(link.Credentials{Token: "wrong", TLS: m.Credentials().TLS})
	defer other.Close()
	if _, err := other.BlobsAt(m.Addr()).Get(t.Context(), "", blob, 0); !errors.Is(err, job.Unauthorized) {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestOnlyTheStoreLimitsABlobAndSaysSoBeforeItIsSent(t *testing.T) {
	m := listeningMember(t, 8<<20)
	endless := rand.NewChaCha8([32]byte{})
	err := m.Stores.BlobsAt(m.Addr()).Put(t.Context(), "", job.Blob{Size: 1 << 50}, endless)
	if !errors.Is(err, job.TooLarge) || !strings.Contains(err.Error(), "--store-size") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkTransfer has both ends in one process. scripts/transfer-bench.sh measures real daemons.
func BenchmarkTransfer(b *testing.B) {
	from, to := listeningMember(b, 0), listeningMember(b, 0)
	data, blob := randomBlob(256 << 20)
	if _, err := from.Cache.Put(b.Context(), blob, bytes.NewReader(data)); err != nil {
		b.Fatal(err)
	}
	for name, transfer := range map[string]func() error{
		"put": func() error { return to.Stores.BlobsAt(to.Addr()).Put(b.Context(), "", blob, bytes.NewReader(data)) },
		"get": func() error {
			r, err := from.Stores.BlobsAt(from.Addr()).Get(b.Context(), "", blob, 0)
			if err != nil {
				return err
			}
			defer r.Close()
			return to.Blobs().Put(b.Context(), "", blob, r)
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(blob.Size)
			for b.Loop() {
				if err := transfer(); err != nil {
					b.Fatal(err)
				}
				to.Cache.Discard(blob)
			}
		})
	}
}
