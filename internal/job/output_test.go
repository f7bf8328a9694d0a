package job

import "testing"

func TestCutKeepsTextAsText(t *testing.T) {
	for all, want := range map[string][2]string{"éaé": {"éa", "aé"}, "éé€": {"éé", "€"}, "\xff\xfe\xfd\xfc\xfb": {"\xff\xfe\xfd\xfc", "\xfe\xfd\xfc\xfb"}} {
		p := Process{Stdout: []byte(all), Stderr: []byte(all)}
		p.Cut(4)
		if got := [2]string{string(p.Stdout), string(p.Stderr)}; got != want || !p.Truncated || p.Size(Stderr) != int64(len(all)) {
			t.Errorf("%q gave %q, of %d bytes", all, got, p.Size(Stderr))
		}
	}
}
