package shepherd

import (
	"slices"
	"strings"
	"testing"
)

func FuzzRequest(f *testing.F) {
	f.Add("/bin/sh", "", "sh\n-c\n\n\xff", "A=b")
	f.Add("a\x00b", "/", "", "")
	f.Fuzz(func(t *testing.T, path, dir, args, env string) {
		decode(header{args: uint32(len(dir))}, path)
		want := Request{Path: path, Dir: dir, Args: strings.Split(args, "\n"), Env: strings.Split(env, "\n")}
		encoded, err := want.Encode(nil)
		if refused := err != nil; refused != strings.Contains(path+dir+args+env, "\x00") {
			t.Fatalf("got %v", err)
		} else if refused {
			return
		}
		var h header
		body := encoded[copy(bytesOf(&h), encoded):]
		got, ok := decode(h, string(body))
		if !ok || int(h.size) != len(body) || got.Path != path || got.Dir != dir || !slices.Equal(got.Args, want.Args) || !slices.Equal(got.Env, want.Env) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})
}
