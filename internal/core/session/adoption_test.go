package session

import (
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestNewerLinkWinsUnlessItsLeaderIsDeposed(t *testing.T) {
	var links Links[string]
	leader := Peer{ID: proto.JournalID(1), Term: 2}
	links.Open(leader, "old")
	if !links.Deposed(Peer{ID: leader.ID, Term: 1}) || links.Deposed(leader) {
		t.Error("only a leader of an earlier term is deposed")
	}
	if replaced := links.Open(leader, "new"); replaced != "old" {
		t.Errorf("the new link replaced %q", replaced)
	}
	if loss := links.Close(leader.ID, "old", true); loss != NoLoss || links.To(leader.ID) != "new" {
		t.Errorf("the end of the old link is loss %d, and leaves %q", loss, links.To(leader.ID))
	}
}

func TestOnlySilenceMakesAClosedLinksWorkerDown(t *testing.T) {
	for _, c := range []struct {
		worker, silent bool
		want           Loss
	}{{true, false, WorkerAway}, {true, true, WorkerDown}, {false, false, SchedulerLost}, {false, true, SchedulerLost}} {
		var links Links[string]
		links.Open(Peer{ID: 1, Worker: c.worker}, "link")
		if got := links.Close(1, "link", c.silent); got != c.want || links.Len() != 0 {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestCentralIsTheLowestThatIsNotQuiet(t *testing.T) {
	var links Links[string]
	links.Open(Peer{ID: 1}, "plain")
	links.Open(Peer{ID: 3, Central: true}, "low")
	links.Open(Peer{ID: 5, Central: true}, "high")
	if links.Central(0) != 3 || links.Central(4) != 3 || links.Central(2) != 2 {
		t.Error("the lowest central was not chosen")
	}
	links.SetQuiet(3, "low", true)
	links.SetQuiet(5, "replaced", true)
	if got := links.Central(0); got != 5 {
		t.Errorf("with the lowest quiet, the central is %d", got)
	}
}

func TestOneOfTwoCentralsDials(t *testing.T) {
	plain, low, high := Peer{ID: 1}, Peer{ID: 2, Central: true}, Peer{ID: 3, Central: true}
	if !Dials(high, low) || Dials(low, high) || Dials(low, low) || !Dials(plain, high) || Dials(high, plain) || !Dials(low, Peer{ID: 4, Worker: true}) {
		t.Error("the wrong end dials")
	}
}

func TestEnquiryGivesUpOnlyAnOrdinarySchedulerThatIsGone(t *testing.T) {
	ordinary, journal := Enquiry{Scheduler: 1}, Enquiry{Scheduler: proto.JournalID(1)}
	if !ordinary.Down(Gone, false) || ordinary.Down(Gone, true) || ordinary.Down(Unreachable, false) || journal.Down(Gone, false) {
		t.Error("the wrong scheduler is down")
	}
	if !ordinary.GoesOn(0, true, false) || ordinary.GoesOn(0, false, false) {
		t.Error("an ordinary scheduler is sought for just as long as it is awaited")
	}
	if !journal.GoesOn(0, false, false) || journal.GoesOn(0, false, true) || journal.GoesOn(SchedulerTimeout, false, false) {
		t.Error("a journal is sought until it links, or the timeout")
	}
}
