package gossip

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"pgregory.net/rapid"
)

func port(p uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Loopback(), p) }

func run(id uint64, started int64, at uint16) card {
	return card{Member{ID: id, Role: Worker}, started, port(at)}
}

func testView() *view {
	v := newView(card{Member{ID: 1, Role: Scheduler}, 0, port(1)})
	v.takeNews()
	return v
}

func encoded(from uint64, key string, version uint64) []byte {
	return record{ref{from, key}, version, false, fmt.Append(nil, version)}.appendTo(nil)
}

func TestNewestVersionWinsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := rapid.SliceOfN(rapid.Uint64Range(1, 20), 1, 30).Draw(t, "versions")
		listedAfter := rapid.IntRange(0, len(versions)-1).Draw(t, "listedAfter")
		v := testView()
		for i, version := range versions {
			v.merge(encoded(2, "k", version))
			if i < listedAfter {
				if _, values := v.takeNews(); len(values) > 0 {
					t.Fatal("a value was reported before its writer")
				}
			} else if i == listedAfter {
				v.add(run(2, 0, 2))
			}
		}
		want := encoded(2, "k", slices.Max(versions))
		if _, values := v.takeNews(); len(values) != 1 || !slices.Equal(values[0].appendTo(nil), want) {
			t.Fatalf("reported %v", values)
		}
	})
}

func TestDamagedRecordsLeaveEarlierOnesIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := testView()
		v.add(run(1<<40, 0, 2))
		v.merge(append(encoded(1<<40, "k", 7), rapid.SliceOf(rapid.Byte()).Draw(t, "junk")...))
		if got := v.value(ref{1 << 40, "k"}); string(got) != "7" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestEveryValueIsSentOnceInPacketsThatFit(t *testing.T) {
	v := testView()
	v.add(run(2, 0, 2))
	for i := range maxKeys {
		if err := v.publish(fmt.Sprint(i), make([]byte, i), false); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.publish("one too many", nil, false); err == nil {
		t.Error("no limit on keys")
	}
	sent := 0
	for _, d := range slices.Concat(nextRound(v), nextRound(v)) {
		if len(d.data) > packetBytes {
			t.Fatalf("a packet has %d bytes", len(d.data))
		}
		sent += len(slices.Collect(records(d.data[1:])))
	}
	if sent != maxKeys {
		t.Errorf("sent %d records, want %d", sent, maxKeys)
	}
}

// nextRound is a round after a long pause.
func nextRound(v *view) []datagram { return v.takeRound(v.out.paidUp) }

// largeView lists so many workers, and has nothing to send.
func largeView(workers int) *view {
	v := testView()
	for i := range workers {
		v.takeState(state{from: run(uint64(2+i), 0, uint16(2+i))})
	}
	nextRound(v) // none has values or a call due
	return v
}

func TestValueThatKeepsChangingIsSentAtABoundedRateAndStarvesNoWorker(t *testing.T) {
	const workers, length = 10 * roundPackets, time.Minute
	v, reached, sent := largeView(workers), map[uint64]bool{}, 0
	for rounds, began := 1, v.out.paidUp; time.Duration(rounds)*roundGap <= length; rounds++ {
		_ = v.publish("flag", nil, false)
		for _, d := range v.takeRound(began.Add(time.Duration(rounds) * roundGap)) {
			reached[d.to.id] = true
			sent++
		}
		if want := min(workers, rounds*roundPackets); len(reached) != want {
			t.Fatalf("%d rounds reached %d workers, want %d", rounds, len(reached), want)
		}
	}
	if steady := steadyRate * int(length.Seconds()); sent < steady || sent > steady+3*workers {
		t.Errorf("sent %d datagrams in %v", sent, length)
	}
}

func TestCallsAndExchangesDoNotGrowWithTheCluster(t *testing.T) {
	const ticks = 4 * longestPace
	for _, workers := range []int{300, 2500} {
		v, calls := largeView(workers), 0
		for range ticks {
			if silent := v.tick(); silent != nil {
				t.Fatalf("%d workers that answer are silent", len(silent))
			}
			for round := nextRound(v); round != nil; round = nextRound(v) {
				for _, d := range round {
					calls++
					v.hear(word{to: 1, from: v.peers[d.to.id].card}, false)
				}
			}
		}
		if calls < workers || calls > 3*callsPerTick*ticks/2 || len(v.snapshot()) > packetBytes {
			t.Errorf("with %d workers: %d calls in %d ticks, and an exchange of %d bytes", workers, calls, ticks, len(v.snapshot()))
		}
	}
}

func TestOnlyCallsThatWereSentCountAsMissed(t *testing.T) {
	v := largeView(1)
	for range 100 { // the sender is starved
		if v.tick() != nil {
			t.Fatal("a worker that was never called is silent")
		}
	}
	for range dropAfter {
		nextRound(v)
		v.tick()
	}
	if silent := v.tick(); !slices.Equal(silent, []uint64{2}) {
		t.Fatalf("silent: %v", silent)
	}
	v.hear(word{to: 1, from: run(2, 0, 2)}, false)
	if v.dropIfSilent(2); len(v.members()) != 2 {
		t.Error("it was dropped, though it had answered meanwhile")
	}
}

func TestHearsayBringsNobodyBack(t *testing.T) {
	v := largeView(2)
	v.markLeft(2)
	v.remove(3)
	v.takeState(state{from: run(4, 0, 4), others: []card{run(2, 0, 2), run(3, 0, 3)}})
	if got := idsOf(v.members()); !slices.Equal(got, []uint64{1, 4}) {
		t.Errorf("lists %v", got)
	}
	if round := nextRound(v); len(round) != 1 || round[0].to.id != 3 || round[0].data[0] != kindCall {
		t.Errorf("sent %v, want a call to the one that vanished", round)
	}
}

func TestLargestWordFitsADatagram(t *testing.T) {
	const most = 1<<63 - 1
	w := word{most, card{Member{most, strings.Repeat("n", maxDescription/2), Worker, strings.Repeat("a", maxDescription/2), most, true, true}, most, port(1 << 15)}, most, most, nil}
	w.schedulers = slices.Repeat([]contact{{most, Scheduler, port(1 << 15)}}, namedSchedulers)
	b := w.appendTo(nil)
	if got, ok := readWord(b); !ok || !reflect.DeepEqual(got, w) || len(b) > packetBytes || len(w.from.appendTo(nil)) > memberlist.MetaMaxSize {
		t.Errorf("%d bytes read as %v", len(b), got)
	}
}

func FuzzMessage(f *testing.F) {
	other := largeView(2 * maxPeers)
	_ = other.publish("k", []byte("v"), false)
	f.Add(other.wordLocked(kindCall, 2))
	f.Add(other.roll()[0])
	f.Add(append([]byte{kindRoll}, other.snapshot()...))
	f.Add(other.self.packetsAfter(0, Worker)[0])
	f.Add(goodbye(1))
	f.Fuzz(func(t *testing.T, message []byte) {
		v := newView(run(2, 0, 2))
		delegate{&Node{view: v}}.NotifyMsg(message)
		v.tick()
		nextRound(v)
		if !slices.Contains(idsOf(v.members()), 2) || len(v.workers) > maxPeers {
			t.Errorf("a worker lists %v", idsOf(v.members()))
		}
	})
}

func TestPublishLimits(t *testing.T) {
	m := newCluster(t).start(Worker)
	if m.Publish("k", make([]byte, maxValueBytes+1)) == nil || m.Publish(strings.Repeat("k", maxKeyBytes+1), nil) == nil {
		t.Error("an oversized value or key was taken")
	}
}

func TestOnlyCrashedMembersAreSought(t *testing.T) {
	v := testView()
	for id := range uint64(3) {
		v.add(run(2+id, 0, uint16(2+id)))
	}
	v.markLeft(2)
	v.remove(2)
	v.remove(3)
	v.markLeft(3) // the goodbye was overtaken
	v.remove(4)
	if lost := v.vanished(); len(lost) != 1 || lost[0].id != 4 {
		t.Errorf("seeking %v, want only 4", lost)
	}
	v.merge(encoded(9, "never listed", 1))
	v.expire(time.Now().Add(lostFor + time.Second))
	if len(v.lost) != 0 || len(v.peers) != 1 {
		t.Errorf("kept %v and %v", v.lost, v.peers)
	}
}

func TestRestartUnderAClockSetBack(t *testing.T) {
	v := testView()
	v.add(run(2, 100, 2))
	v.add(run(3, 50, 2))
	v.remove(2)
	if got := idsOf(v.members()); !slices.Equal(got, []uint64{1, 3}) {
		t.Errorf("got %v", got)
	}
}
