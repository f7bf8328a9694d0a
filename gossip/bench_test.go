package gossip

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

func startMany(b *testing.B, size int) []*member {
	c := &cluster{t: b}
	all := []*member{c.start(Scheduler)}
	for len(all) < size {
		m := c.join(Worker, all[0], seeded(all[0].Addr()))
		m.publish("k", "first")
		all = append(all, m)
	}
	all[0].lists(all...)
	return all
}

// BenchmarkSpread is the time until all of ten members have a value. Values follow
// each other at once, so it includes the gap between rounds.
func BenchmarkSpread(b *testing.B) {
	all := startMany(b, 10)
	for i := 0; b.Loop(); i++ {
		all[0].publish("k", fmt.Sprint(i))
		for _, m := range all[1:] {
			m.hears(all[0], "k", fmt.Sprint(i))
		}
	}
}

// BenchmarkIdle reports the share of a core that each of 200 idle members uses.
func BenchmarkIdle(b *testing.B) {
	all := startMany(b, 200)
	before := cpuTime(b)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*float64(cpuTime(b)-before)/float64(b.Elapsed())/float64(len(all)), "%core/member")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
