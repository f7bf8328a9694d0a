package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/fetch"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/token"
)

func blobsAt(addr string) (store.Blobs, error) {
	secret, err := token.Find("", tlsDir)
	if err != nil {
		return nil, err
	}
	secure, err := certs.LoadClient(tlsDir)
	return remote.NewClient(link.Credentials{Token: secret.Value, TLS: secure}).BlobsAt(addr), err
}

// blobOf is not timed: a client hashes a file once, whether or not it then has to send it.
func blobOf(path string) (job.Blob, error) {
	file, err := os.Open(path)
	if err != nil {
		return job.Blob{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return job.Blob{Ref: job.Ref(hash.Sum(nil)), Size: size}, err
}

func put(ctx context.Context, addr, path string) error {
	to, err1 := blobsAt(addr)
	blob, err2 := blobOf(path)
	file, err3 := os.Open(path)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	defer file.Close()
	if lacking, err := to.Lacks(ctx, "", []job.Blob{blob}); err != nil || len(lacking) == 0 {
		return errors.Join(errors.New("the daemon must lack the file"), err)
	}
	return timed(path, func() error { return to.Put(ctx, "", blob, file) })
}

func get(ctx context.Context, addr, path, dir string) error {
	from, err1 := blobsAt(addr)
	blob, err2 := blobOf(path)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	own := store.New(store.Config{Dir: dir, Owner: "this program"})
	defer own.Close()
	origin := fetch.Origin{
		Locate: func(_ context.Context, m proto.Locate) (proto.Located, error) {
			return proto.Located{Source: m.File}, nil
		},
		Fetched: func(job.Ref) {},
		Reach:   func(proto.Source) store.Blobs { return from },
	}
	return timed(path, func() error {
		_, err := fetch.New(own.Cache(), 1, zap.NewNop()).File(ctx, origin, proto.Source{Blob: blob})
		return err
	})
}
