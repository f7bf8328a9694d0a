package httpapi

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/reply"
)

const noopJob = `{"tasks": [{"func": "noop"}]}`

// padded is a job of so many bytes, which is whole only with its first and its last.
func padded(size int) string {
	return noopJob[:10] + strings.Repeat(" ", size-len(noopJob)) + noopJob[10:]
}

func (c *caller) begin(declared int, start string) {
	must(fmt.Fprintf(c.conn, "POST /v1/jobs HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", declared, start))
}

func (s *server) awaitBudget(blocks, reserves int) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); len(s.bodies.blocks) != blocks || len(s.bodies.reserve) != reserves; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%d blocks and %d reserves are in use; want %d and %d", len(s.bodies.blocks), len(s.bodies.reserve), blocks, reserves)
		}
	}
}

func TestABodyCostsWhatHasComeAndNotWhatIsDeclared(t *testing.T) {
	s := newServer(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var callers []*caller
	for range 3 {
		c := s.connect()
		c.begin(200<<20, strings.Repeat(" ", smallBody+10))
		callers = append(callers, c)
	}
	s.awaitBudget(3, 0)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 20<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	for _, c := range callers {
		c.conn.Close()
	}
	s.awaitBudget(0, 0)
}

func TestBodiesBeyondTheBudgetTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	s := newServer(t)
	body := padded(12 * blockSize) // alone it is three times what they share
	const heldBack = 100
	var sending sync.WaitGroup
	var callers []*caller
	goOn := make(chan struct{})
	for range 5 {
		c := s.connect()
		callers = append(callers, c)
		sending.Go(func() {
			c.begin(len(body), body[:len(body)-heldBack])
			<-goOn
			must(io.WriteString(c.conn, body[len(body)-heldBack:]))
		})
	}
	s.awaitBudget(cap(s.bodies.blocks), 1)
	if got := ask[waited](s.connect(), "POST /v1/jobs?wait=true", noopJob, 200); got.State != "succeeded" {
		t.Errorf("meanwhile: %+v", got)
	}
	close(goOn)
	for _, c := range callers {
		c.receive(202)
	}
	sending.Wait()
	s.awaitBudget(0, 0)
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	c := newServer(t).connect()
	for _, edge := range []int{8 << 10, smallBody, smallBody + blockSize, smallBody + 5*blockSize} {
		for size := edge - 1; size <= edge+1; size++ {
			ask[waited](c, "POST /v1/jobs", padded(size), 202)

			must(io.WriteString(c.conn, "POST /v1/jobs HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n"))
			must(io.WriteString(httputil.NewChunkedWriter(c.conn), padded(size)))
			must(io.WriteString(c.conn, "0\r\n\r\n"))
			readAll(c.receive(202))
		}
	}
}

func TestABodyThatIsCutShortRunsNothing(t *testing.T) {
	s := newServer(t)
	for _, size := range []int{smallBody / 2, 2 * smallBody} {
		c := s.connect()
		c.begin(size+1, padded(size))
		must(0, c.conn.(*net.TCPConn).CloseWrite())
		if got := decode[reply.Refusal](c.receive(400)); !strings.Contains(got.Error.Message, "cut short") {
			t.Errorf("%d bytes: %+v", size, got)
		}
	}
}

func TestHTTP10GetsAStreamWithoutChunksAsItComes(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	const job = `{"tasks": [{"func": "noop"}, {"func": "gate"}]}`
	must(fmt.Fprintf(c.conn, "POST /v1/jobs?stream=true HTTP/1.0\r\nConnection: keep-alive\r\nContent-Length: %d\r\n\r\n%s", len(job), job))
	answer := c.receive(200)
	if len(answer.TransferEncoding) > 0 || !answer.Close || answer.Header.Get(jobHeader) == "" || answer.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("the header is %+v", answer)
	}
	if first := must(c.answers.ReadString('\n')); !strings.HasPrefix(first, `{"index":0,`) {
		t.Errorf("it starts with %q", first)
	}
	s.through <- struct{}{}
	if rest := string(must(io.ReadAll(c.answers))); !strings.HasPrefix(rest, `{"index":1,`) || !strings.HasSuffix(rest, `{"end":true,"state":"succeeded"}`+"\n") {
		t.Errorf("it goes on with %q", rest)
	}
}

func TestHTTP10GetsALargeAnswerWithoutChunks(t *testing.T) {
	c := newServer(t).connect()
	job := fmt.Sprintf(`{"tasks": [{"func": "echo", "input": %q}, {"func": "noop"}]}`, strings.Repeat("x", 2*pieceSize))
	must(fmt.Fprintf(c.conn, "POST /v1/jobs?wait=true HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", len(job), job))
	c.receive(200)
	if got := decode[waited](&http.Response{Body: io.NopCloser(c.answers)}); len(got.Results) != 2 {
		t.Errorf("got %d results", len(got.Results))
	}
}
