package httpapi

import (
	"reflect"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

func sameAsEncodingJSON(t *testing.T, v resultView) {
	t.Helper()
	if got, want := string(v.appendTo([]byte("10"))), string(appendJSON([]byte("10"), v)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryFieldOfAResultIsEncoded(t *testing.T) {
	v := resultView{
		1, "a", "failed", new(2), new("b"), []byte("c"), new("d"), []byte("e"), 3, 4, true, []string{"f"}, []byte("5"), []byte("g"),
		map[string]string{"h": "i"}, true, "j", "k", "l", 0xab, 6, 7.25, 0.008, reply.Usage{PeakMemory: new(int64(9)), CPUMS: new(1.5)},
	}
	for field, value := range reflect.ValueOf(v).Fields() {
		if value.IsZero() {
			t.Errorf("give %s a value here", field.Name)
		}
	}
	sameAsEncodingJSON(t, v)
	sameAsEncodingJSON(t, resultView{})
}

func FuzzEncodeResult(f *testing.F) {
	for i, text := range []string{"", "plain <&>", `"\`, "a\n\x00\x7f", "é\u2028", "\xff", `{"a": [1,	"b c"]}`, `{"a":"\u00e9<"}`, "12\n"} {
		f.Add(text, []byte(text), int64(1)<<(7*i)*10, i%2 == 0)
		f.Add(text, []byte(text), int64(1-i)*1e6, i%2 == 1)
	}
	f.Fuzz(func(t *testing.T, text string, data []byte, n int64, command bool) {
		r := job.Result{Index: int(n), ID: text, State: job.Succeeded, Worker: text, Queued: time.Duration(n), Ran: time.Duration(n * 1000), Output: data, Boot: uint64(n)}
		if command {
			r.Process = &job.Process{ExitCode: int(n), Stdout: data, Stderr: []byte(text), Killed: []string{text}}
			r.Fault = &job.Fault{Code: text, Message: string(data)}
		}
		sameAsEncodingJSON(t, viewResult(&r))
	})
}

func BenchmarkEncodeResult(b *testing.B) {
	r := job.Result{Index: 42, State: job.Succeeded, Worker: "worker-3", Attempt: 1, Queued: 1234 * time.Microsecond, Ran: time.Microsecond, Boot: 1 << 62}
	var piece []byte
	for b.Loop() {
		v := viewResult(&r)
		piece = v.appendTo(piece[:0])
	}
}
