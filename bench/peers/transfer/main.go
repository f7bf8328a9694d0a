// Command transfer has the parts of scripts/transfer-bench.sh that need a clock. Each prints its figures on one line.
//
//	transfer sink ADDR DIR         takes plain TCP copies into a folder, until it is killed
//	transfer copy ADDR FILE        sends one there
//	transfer copies FILE ADDR...   sends it to several at once, and prints nothing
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
	"errors"
	"fmt"
	"io"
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
		return timed(args[2], func() error { return plainCopy(args[1], args[2]) })
	case n >= 3 && args[0] == "copies":
		return plainCopies(args[1], args[2:])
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
func timed(path string, transfer func() error) error {
	if err := warm(path); err != nil {
		return err
	}
	start := time.Now()
	if err := transfer(); err != nil {
		return err
	}
	arrived := time.Since(start)
	syscall.Sync()
	fmt.Printf("%.3f %.3f\n", arrived.Seconds(), time.Since(start).Seconds())
	return nil
}

// warm reads a file into memory, and touches as much again, which the transfer will take. A virtual machine's
// first touch of a page can cost more than the transfer, and it gives free pages back to its host within seconds.
func warm(path string) error {
	syscall.Sync()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	spare, err := os.CreateTemp(".", "warm-")
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{spare}, struct{ io.Reader }{file}, make([]byte, 1<<20))
	return errors.Join(err, spare.Close(), os.Remove(spare.Name()))
}
