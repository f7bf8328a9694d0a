// Command transfer has the parts of scripts/transfer-bench.sh that need a clock. Each prints its figures on one line.
//
//	transfer sink ADDR DIR         takes plain TCP copies into a folder, until it is killed
//	transfer copy ADDR FILE        sends one there
//	transfer put ADDR FILE         uploads a file to a daemon's store
//	transfer get ADDR FILE DIR     fetches it from there into a store in DIR, as a worker does
//	transfer noops ADDR COMMAND... runs no-ops one by one while a command runs
//
// Copy, put and get print the seconds until the receiver has the file, and until it is on the disk. Noops prints the
// command's seconds and peak megabytes, and the no-ops' number, median, p99 and longest in milliseconds.
// The certificates and the token are in the folder tls.
package main

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

const tlsDir = "tls"

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "transfer:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch n := len(args); {
	case n == 3 && args[0] == "sink":
		return sink(args[1], args[2])
	case n == 3 && args[0] == "copy":
		return timed(func() error { return plainCopy(args[1], args[2]) })
	case n == 3 && args[0] == "put":
		return put(ctx, args[1], args[2])
	case n == 4 && args[0] == "get":
		return get(ctx, args[1], args[2], args[3])
	case n >= 3 && args[0] == "noops":
		return noops(ctx, args[1], args[2:])
	}
	return fmt.Errorf("%q is no command; scripts/transfer-bench.sh runs this program", args)
}

// timed relies on the test hosts sharing one kernel, so that the sender can flush the receiver's disk.
func timed(transfer func() error) error {
	start := time.Now()
	if err := transfer(); err != nil {
		return err
	}
	arrived := time.Since(start)
	syscall.Sync()
	fmt.Printf("%.3f %.3f\n", arrived.Seconds(), time.Since(start).Seconds())
	return nil
}
