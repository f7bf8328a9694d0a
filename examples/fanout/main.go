// Fanout is a web service that asks 50 shards for each request, and answers at a deadline with
// what has come by then.
//
//	go run ./examples/fanout &
//	curl 'http://127.0.0.1:8080/primes?below=1000000'
//	curl 'http://127.0.0.1:8080/primes?below=10000000&deadline=500ms'
//
// Each shard counts the primes in its fiftieth of the range. The cluster is inside the process; the
// handler would work the same with the client of [harrier.StartScheduler] or [harrier.Dial].
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the service's address")
	flag.Parse()
	if err := serve(*listen); err != nil {
		log.Fatal(err)
	}
}

func serve(addr string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Funcs: []harrier.Handler{countPrimes}, NoCommands: true})
	if err != nil {
		return err
	}
	defer local.Close()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("try http://%s/primes?below=1000000", listener.Addr())
	server := &http.Server{Handler: newService(local.Client()), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
