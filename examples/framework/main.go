// Framework is a scheduler of its own, on slots that it leases from a cluster. It runs each line of its input as a shell command.
//
//	seq 20 | sed 's/^/echo /' | go run ./examples/framework -addr 127.0.0.1:7420 -slots 4
//
// Its policy is in placer.go. It gives back a slot that is recalled as soon as that is idle, and places again what was lost with one.
package main

import (
	"bufio"
	"context"
	"flag"
	"log"
	"os"
	"strings"

	"github.com/harrier-sched/harrier"
)

func main() {
	addr := flag.String("addr", "", "a scheduler's address (default: HARRIER_ADDR)")
	slots := flag.Int("slots", 2, "how many slots to take")
	tenant := flag.String("tenant", "", "whose share they count against")
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), strings.Fields(*addr), harrier.LeaseSpec{Name: "framework", Slots: *slots, Tenant: *tenant}); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addrs []string, spec harrier.LeaseSpec) error {
	client, err := harrier.Dial(ctx, harrier.ClientConfig{Addrs: addrs})
	if err != nil {
		return err
	}
	defer client.Close()

	lease, err := client.Lease(ctx, spec)
	if err != nil {
		return err
	}
	defer lease.Close()
	log.Printf("lease %s has %d slots", lease.ID(), spec.Slots)

	input := bufio.NewScanner(os.Stdin)
	return place(ctx, lease, os.Stdout, func(yield func(string, error) bool) {
		for input.Scan() {
			if !yield(input.Text(), nil) {
				return
			}
		}
		if err := input.Err(); err != nil {
			yield("", err)
		}
	})
}
