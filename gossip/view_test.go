package gossip

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func port(p uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Loopback(), p) }

func run(id uint64, started int64) meta { return meta{Member{ID: id, Role: Worker}, started} }

func testView() *view {
	v := newView(1)
	v.add(run(1, 0), port(1))
	v.takeNews()
	return v
}

func encoded(from uint64, key string, version uint64) []byte {
	return record{ref{from, key}, version, fmt.Append(nil, version)}.appendTo(nil)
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
				v.add(run(2, 0), port(2))
			}
		}
		want := encoded(2, "k", slices.Max(versions))
		if _, values := v.takeNews(); len(values) != 1 || !slices.Equal(values[0].appendTo(nil), want) {
			t.Fatalf("reported %v", values)
		}
		for range rumourRounds {
			if packets := v.takeRumours(); len(packets) != 1 || !slices.Equal(packets[0][1:], want) {
				t.Fatalf("relayed %v, want %v", packets, want)
			}
		}
		if packets := v.takeRumours(); packets != nil {
			t.Fatalf("still relaying %v", packets)
		}
	})
}

func TestDamagedRecordsLeaveEarlierOnesIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := testView()
		v.add(run(1<<40, 0), port(2))
		v.merge(append(encoded(1<<40, "k", 7), rapid.SliceOf(rapid.Byte()).Draw(t, "junk")...))
		if got := v.value(ref{1 << 40, "k"}); string(got) != "7" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestRoundsAreBoundedAndMissNothing(t *testing.T) {
	v := testView()
	for i := range maxKeys {
		if err := v.publish(fmt.Sprint(i), make([]byte, i)); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.publish("one too many", nil); err == nil {
		t.Error("no limit on keys")
	}
	sent := 0
	for packets := v.takeRumours(); packets != nil; packets = v.takeRumours() {
		for i, packet := range packets {
			if i >= roundPackets || len(packet) > packetBytes {
				t.Fatalf("packet %d has %d bytes", i, len(packet))
			}
			sent += len(slices.Collect(records(packet[1:])))
		}
	}
	if sent != maxKeys*rumourRounds {
		t.Errorf("sent %d records, want %d", sent, maxKeys*rumourRounds)
	}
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
		v.add(run(2+id, 0), port(uint16(2+id)))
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
	v.add(run(2, 100), port(2))
	v.add(run(3, 50), port(2))
	v.remove(2)
	if got := idsOf(v.members()); !slices.Equal(got, []uint64{1, 3}) {
		t.Errorf("got %v", got)
	}
}
