package e2e

import "testing"

func TestFollowingReplicasPrintsOnlyTheOneThatCounts(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("bash")
	scheduler := u.daemon("scheduler")
	for _, rack := range []string{"a", "b"} {
		u.with("RACK="+rack).daemon("worker", "--join", scheduler.addr, "--label", "rack="+rack)
	}
	scheduler.awaitWorkers(2)
	// Both have printed before the winner ends, and the loser never does.
	scheduler.asked().typed(`for winner in a b; do
		id=$(harrier submit --replicas 2 -- sh -c 'echo $RACK; touch "$0.$RACK"
			until [ -e "$0.a" -a -e "$0.b" -a $RACK = $1 ]; do sleep 0.05; done; sleep 0.3' "$PWD/$winner" ::: $winner)
		harrier logs -f $id
	done; harrier status $id | grep -c ^Replicas`, "a\nb\n1")
}
