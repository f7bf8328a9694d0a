package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/harrier-sched/harrier/internal/socket"
)

// The floor of a round trip: the same hops between the same processes, which only pass some bytes on.
const (
	relayRole    = "relay"
	relayedBytes = 64
)

// relay is a client that reads its own answer, from each of its connections in turn.
type relay struct{ conns []net.Conn }

// startRelay puts a process between the client and the workers, unless it stands beside an embedded scheduler.
func startRelay(between bool) system {
	return func(l *lab) (cluster, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		addrs, err := startEchoes(l, self, workers)
		if err != nil {
			return nil, err
		}
		if between {
			addr, err := l.start(bareServerReady, self, relayRole, peerWorker{Addr: strings.Join(addrs, " ")}.encode())
			if err != nil {
				return nil, err
			}
			addrs = []string{addr}
		}
		return dialRelay(addrs)
	}
}

func startEchoes(l *lab, self string, count int) (addrs []string, err error) {
	addrs = make([]string, count)
	for i := 0; i < count && err == nil; i++ {
		addrs[i], err = l.start(bareServerReady, self, relayRole, peerWorker{}.encode())
	}
	return addrs, err
}

func dialRelay(addrs []string) (*relay, error) {
	r := &relay{}
	for _, addr := range addrs {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			r.close()
			return nil, err
		}
		r.conns = append(r.conns, socket.Wrap(conn))
	}
	return r, nil
}

func (r *relay) close() {
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

func (r *relay) prepare(j job) (runner, error) {
	if j.tasks != 1 || j.payload() != "" {
		return nil, errors.New("a relay has only round trips")
	}
	message, turn := make([]byte, relayedBytes), 0
	return func(context.Context) error {
		turn = (turn + 1) % len(r.conns)
		if _, err := r.conns[turn].Write(message); err != nil {
			return err
		}
		_, err := io.ReadFull(r.conns[turn], message)
		return err
	}, nil
}

// serveRelay answers one connection, after a round trip to one of the addresses if it has any.
func serveRelay(w peerWorker) error {
	next, err := dialRelay(strings.Fields(w.Addr))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	conn = socket.Wrap(conn)
	pass, _ := next.prepare(job{tasks: 1}) // that is its one job
	for message := make([]byte, relayedBytes); err == nil; {
		if _, err = io.ReadFull(conn, message); err == nil && len(next.conns) > 0 {
			err = pass(context.Background())
		}
		if err == nil {
			_, err = conn.Write(message)
		}
	}
	return err
}
