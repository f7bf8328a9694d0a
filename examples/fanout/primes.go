package main

import (
	"context"

	"github.com/harrier-sched/harrier"
)

// span is the numbers from From up to, but not including, To.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

var countPrimes = harrier.Define("count-primes", primesIn)

func primesIn(ctx context.Context, s span) (count int, err error) {
	for n := s.From; n < s.To; n++ {
		// A shard that is too late must give up its slot to the next request.
		if n%256 == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if isPrime(n) {
			count++
		}
	}
	return count, nil
}

func isPrime(n int64) bool {
	for divisor := int64(2); divisor*divisor <= n; divisor++ {
		if n%divisor == 0 {
			return false
		}
	}
	return n >= 2
}
