package settings

import (
	"math"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestLargestRecordFitsAGossipedValue(t *testing.T) {
	node, err := gossip.Start(gossip.Config{Self: gossip.Member{ID: 1, Role: gossip.Scheduler}, Listen: "127.0.0.1:0", Token: "a token for tests only"})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	half := strings.Repeat("x", maxTenantBytes/2)
	record := wire.Settings{Policy: "harrier", Cutoff: math.MaxInt64, Written: math.MaxInt64, Writer: math.MaxUint64, Weights: half, Caps: half}
	value, _ := record.MarshalMsg(nil)
	if err := node.Publish("largest", value); err != nil {
		t.Error(err)
	}
}
