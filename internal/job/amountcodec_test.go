package job

import (
	"testing"
)

func TestWholeGPUsAreStoredAsACount(t *testing.T) {
	for encoded, want := range map[string]Amount{
		"\x92\xa3gpu\x02":     {GPU, 2 * Whole},
		"\x93\xa3gpu\x01\x64": {GPU, 100},
		"\x92\xa3cpu\x02":     {CPU, 2},
	} {
		var got Amount
		rest, err := got.UnmarshalMsg([]byte(encoded))
		again, _ := want.MarshalMsg(nil)
		if err != nil || len(rest) > 0 || got != want || string(again) != encoded {
			t.Errorf("%q: got %v, %v, and %q back", encoded, got, err, again)
		}
	}
}

func TestPartsOfGPUsDoNotStraddle(t *testing.T) {
	for part, want := range map[float64]int{0.5: 4, 0.6: 2, 1.0 / 3: 6, 1: 2, 2: 1} {
		var task Resources
		if err := task.Set(GPU, part); err != nil {
			t.Fatal(err)
		}
		if got := (Resources{{GPU, 2 * Whole}}).Holds(task, 100); got != want {
			t.Errorf("two GPUs hold %d of %v", got, task)
		}
	}
}

func FuzzAmount(f *testing.F) {
	f.Add([]byte("\x94\xa3gpu\x01\x64\xc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Amount
		if _, err := first.UnmarshalMsg(data); err != nil || first.check() != "" {
			return
		}
		encoded, _ := first.MarshalMsg(nil)
		if _, err := second.UnmarshalMsg(encoded); err != nil || second != first || len(encoded) > first.Msgsize() {
			t.Errorf("%v came back as %v, %v", first, second, err)
		}
	})
}
