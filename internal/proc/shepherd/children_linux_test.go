package shepherd

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestChildrenAreFoundEitherWay(t *testing.T) {
	child := exec.Command("cat")
	input, _ := child.StdinPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), child.Wait() }()
	listed, _ := Children(os.Getpid())
	if want, searched := []int{child.Process.Pid}, searchChildren(os.Getpid()); !slices.Equal(listed, want) || !slices.Equal(searched, want) {
		t.Errorf("listed %v and found %v, want %v", listed, searched, want)
	}
}

func FuzzStat(f *testing.F) {
	f.Add("sleep")
	f.Add("a) R 1 (b\n")
	f.Add("")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		got, ok := parseStat("12 (" + name + ") S 7 8 9 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 3 0 1000 0\n")
		if want := (Stat{Name: name, State: 'S', Parent: 7, Group: 8, Session: 9, Threads: 3}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
