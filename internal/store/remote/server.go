// Package remote reaches another daemon's store: over HTTP on that daemon's port, under the cluster's token and TLS,
// and on connections that carry nothing else. Blobs that are named by their content cross as streams, on [BlobsRoute].
// On the other routes each request moves at most one block of a holder's blob, and is safe to repeat.
//
//	POST  HOLDER/BLOB?offset=N          appends the body
//	PUT   HOLDER/BLOB?size=N&ref=HEX    finishes
//	GET   HOLDER/BLOB?offset=N&wait=MS  reads
//	GET   HOLDER?prefix=TEXT            lists; with ?growing instead, those that grow
//	GET   (nothing)                     lists the holders
//
// The first three answer with the blob's Info in a header, and the others with JSON.
package remote

import (
	"context"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
	"github.com/harrier-sched/harrier/internal/store"
)

// Route is one way into a daemon's store.
type Route string

const (
	// Kept is a scheduler's store as the owner of jobs keeps it. What is finished there for a durable job is with most of the centrals.
	Kept Route = "/v1/link/kept/"
	// Copies is just the daemon's own folder.
	Copies Route = "/v1/link/copies/"
)

const (
	infoHeader = "Harrier-Blob"
	maxWait    = 10 * time.Second
	// maxAppends bounds the memory that bodies take, however many workers write.
	maxAppends = 32
)

// Server answers the requests of one route. They must have been authorised.
type Server struct {
	route   Route
	store   store.Peer
	life    context.Context
	appends chan struct{}
}

// NewServer serves a store. Waiting requests end with the context.
func NewServer(life context.Context, route Route, to store.Peer) *Server {
	return &Server{route: route, store: to, life: life, appends: make(chan struct{}, maxAppends)}
}

// Owns reports whether a path is on the server's route.
func (s *Server) Owns(path string) bool { return strings.HasPrefix(path, string(s.route)) }

// Serve answers a request, unless it returns an error.
func (s *Server) Serve(ctx *fasthttp.RequestCtx) error {
	holder, blob, isBlob := strings.Cut(string(ctx.Path()[len(s.route):]), "/")
	if !isBlob {
		return s.list(ctx, holder)
	}
	info, err := s.serveBlob(ctx, store.Name{Holder: holder, Blob: blob})
	if err == nil {
		encoded, _ := json.Marshal(info) // plain fields cannot fail
		ctx.Response.Header.SetBytesV(infoHeader, encoded)
	}
	return err
}

// number is a parameter of a request.
func number(ctx *fasthttp.RequestCtx, key string) int64 {
	n, err := strconv.ParseInt(string(ctx.QueryArgs().Peek(key)), 10, 64)
	if err != nil {
		return -1 // which no call accepts
	}
	return n
}

func (s *Server) serveBlob(ctx *fasthttp.RequestCtx, name store.Name) (store.Info, error) {
	switch {
	case ctx.IsPost():
		return s.append(ctx, name, number(ctx, "offset"))
	case ctx.IsPut():
		want := store.Info{Size: number(ctx, "size")}
		if err := want.Ref.UnmarshalText(ctx.QueryArgs().Peek("ref")); err != nil {
			return store.Info{}, job.Errorf(job.Invalid, "ref: %v", err)
		}
		return s.store.Finish(s.life, name, want)
	}
	data, info, err := s.store.Read(s.life, name, number(ctx, "offset"), time.Duration(min(number(ctx, "wait"), maxWait.Milliseconds()))*time.Millisecond)
	ctx.Response.SetBodyRaw(data)
	return info, err
}

func (s *Server) append(ctx *fasthttp.RequestCtx, name store.Name, offset int64) (store.Info, error) {
	length := ctx.Request.Header.ContentLength()
	if length < 0 || length > store.BlockSize {
		return store.Info{}, job.Errorf(job.TooLarge, "an append must state its length, which is at most %d bytes", store.BlockSize)
	}
	s.appends <- struct{}{}
	defer func() { <-s.appends }()
	// A sender that stalls must not keep its turn from the others.
	if err := ctx.Conn().SetReadDeadline(time.Now().Add(blockTimeout)); err != nil {
		return store.Info{}, err
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(ctx.RequestBodyStream(), data); err != nil {
		return store.Info{}, job.Errorf(job.Unavailable, "the body of an append was cut short: %v", err)
	}
	ctx.Request.ResetBody() // or the server would take it for unread, and hang up
	return s.store.Append(s.life, name, offset, data)
}

func (s *Server) list(ctx *fasthttp.RequestCtx, holder string) (err error) {
	var list any
	switch {
	case holder == "":
		list, err = s.store.Holders(s.life)
	case ctx.QueryArgs().Has("growing"):
		list, err = s.store.Growing(s.life, holder)
	default:
		list, err = s.store.List(s.life, holder, string(ctx.QueryArgs().Peek("prefix")))
	}
	if err == nil {
		reply.JSON(ctx, fasthttp.StatusOK, list)
	}
	return err
}
