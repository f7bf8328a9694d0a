package main

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const fetchTimeout = time.Minute

// store is a worker's Setup state: the output of its maps, and the server that hands it to reducers.
type store struct {
	addr   string
	client *shuffleClient

	mu   sync.Mutex
	runs map[string]map[int][][]byte // by run, map and partition
}

func openStore(host, token string) (s *store, teardown func(), err error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, nil, err
	}
	s = &store{addr: listener.Addr().String(), client: newShuffleClient(token), runs: map[string]map[int][][]byte{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{run}/{map}/{partition}", s.serve)
	routes.HandleFunc("DELETE /{run}", func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.runs, r.PathValue("run"))
	})
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(s.client.credential)) != 1 {
			http.Error(w, "the cluster's token is needed", http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	return s, func() { server.Close() }, nil
}

func (s *store) put(run string, index int, partitions [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[run] == nil {
		s.runs[run] = map[int][][]byte{}
	}
	s.runs[run][index] = partitions
}

func (s *store) get(run string, index, partition int) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	partitions := s.runs[run][index]
	if partition < 0 || partition >= len(partitions) {
		return nil, false
	}
	return partitions[partition], true
}

func (s *store) serve(w http.ResponseWriter, r *http.Request) {
	index, badIndex := strconv.Atoi(r.PathValue("map"))
	partition, badPartition := strconv.Atoi(r.PathValue("partition"))
	data, held := s.get(r.PathValue("run"), index, partition)
	if badIndex != nil || badPartition != nil || !held {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(data)
}

// fetch reads one partition of a map's output from the store at addr, which may be this one.
func (s *store) fetch(ctx context.Context, addr, run string, index, partition int) ([]byte, error) {
	if data, held := s.get(run, index, partition); held && addr == s.addr {
		return data, nil
	}
	return s.client.do(ctx, http.MethodGet, fmt.Sprintf("%s/%s/%d/%d", addr, run, index, partition))
}

type shuffleClient struct {
	credential string
	http       http.Client
}

// newShuffleClient sends a digest of the token, so that whoever takes a dead worker's port cannot join with it.
func newShuffleClient(token string) *shuffleClient {
	return &shuffleClient{
		credential: fmt.Sprintf("Bearer %x", sha256.Sum256([]byte("mapreduce shuffle "+token))),
		http:       http.Client{Timeout: fetchTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
	}
}

// release frees what a store holds of a run.
func (c *shuffleClient) release(ctx context.Context, addr, run string) error {
	_, err := c.do(ctx, http.MethodDelete, addr+"/"+run)
	return err
}

func (c *shuffleClient) do(ctx context.Context, method, target string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+target, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.credential)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	return io.ReadAll(response.Body)
}
