package access_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster is real daemons in this process, on loopback.
type cluster struct {
	*testing.T
	first *scheduler.Scheduler
	web   *http.Transport
}

func newCluster(t *testing.T, dataDir string) *cluster {
	c := &cluster{T: t, web: &http.Transport{DisableKeepAlives: true}}
	c.first = c.startScheduler(scheduler.Config{Central: true, DataDir: dataDir})
	return c
}

func (c *cluster) startScheduler(cfg scheduler.Config) *scheduler.Scheduler {
	cfg.Token, cfg.API, cfg.Settings = nodetest.Token, httpapi.Handler, nodetest.NoReserve
	if !cfg.Central {
		cfg.Join = []string{c.first.Addr()}
	}
	s := nodetest.Must(scheduler.Start(c.Context(), cfg))(c)
	c.Cleanup(s.Close)
	return s
}

// addScheduler returns once the first one lists it.
func (c *cluster) addScheduler() *scheduler.Scheduler {
	s := c.startScheduler(scheduler.Config{})
	c.await(func() bool { return must(c.first.Client().Stats(c.Context(), 1)).Schedulers == 2 })
	return s
}

// addWorker starts one with the stock functions and some more. Of those, "python" and "resize" count as executors, and the latter as safe.
func (c *cluster) addWorker(more map[string]worker.Func, linkedTo ...*scheduler.Scheduler) {
	cfg := worker.Config{Config: daemon.Config{Token: nodetest.Token, Join: []string{c.first.Addr()}}, Slots: 8, Funcs: worker.StockFuncs()}
	cfg.Suspendable = func(name string) bool { return name == "python" || name == "resize" }
	for name, f := range more {
		if cfg.Funcs[name] = f; name == "resize" {
			cfg.SafeExecutors = []string{name}
		}
	}
	w := nodetest.Must(worker.Start(c.Context(), cfg))(c)
	c.Cleanup(w.Close)
	for _, s := range append(linkedTo, c.first) {
		<-s.Node.When(func() bool { return s.Node.Linked(w.Node.ID) })
	}
}

func (c *cluster) await(condition func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("it has not come about in a minute")
		}
	}
}

func (c *cluster) expect(err error, code job.Code) {
	c.Helper()
	if !errors.Is(err, code) {
		c.Errorf("got %v, want an error that is %s", err, code)
	}
}

// holder is somebody with a token, and the scheduler that they use.
type holder struct {
	*cluster
	id, secret, addr string
}

func (c *cluster) operator() holder { return holder{c, job.ByCluster, nodetest.Token, c.first.Addr()} }

func (c *cluster) issue(want wire.CreateToken) holder {
	created := nodetest.Must(c.first.Client().CreateToken(c.Context(), want))(c)
	if len(created.Missed) > 0 {
		c.Fatalf("the token has not reached %v", created.Missed)
	}
	return holder{c, created.Token.ID, created.Secret, c.first.Addr()}
}

func (h holder) revoke() { must(h.first.Client().RevokeToken(h.Context(), h.id)) }

func (h holder) at(s *scheduler.Scheduler) holder {
	h.addr = s.Addr()
	return h
}

func (h holder) dial() *client.Client {
	c := nodetest.Must(client.Dial(h.Context(), client.Config{Addrs: []string{h.addr}, Token: h.secret}))(h)
	h.Cleanup(func() { _ = c.Close() })
	return c
}

// open sends a request such as "GET /v1/jobs", and leaves the answer's body unread.
func (h holder) open(route, body string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(h.Context(), method, "http://"+h.addr+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+h.secret)
	return must(h.web.RoundTrip(request))
}

func (h holder) try(route, body string) (status int, answer string) {
	response := h.open(route, body)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (h holder) call(status int, route, body string) string {
	h.Helper()
	got, answer := h.try(route, body)
	if got != status {
		h.Fatalf("%s with %s: got %d, want %d: %.500s", route, h.id, got, status, answer)
	}
	return answer
}

func field(answer, name string) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(answer), &fields)
	text, _ := fields[name].(string)
	return text
}

// run submits a job over HTTP, and gives its id once it has ended.
func (h holder) run(text string) string {
	h.Helper()
	return field(h.call(200, "POST /v1/jobs?wait=true", text), "id")
}

// rawLink sends what no client would.
type rawLink struct {
	*link.Link
	hello   *wire.Hello
	replies chan wire.Reply
	acks    chan wire.ChunkAck // of the chunks that have come
	closed  chan struct{}
	last    wire.Ref
}

func (h holder) link(hello wire.Hello) (*rawLink, error) {
	l, answer, err := link.Dial(h.Context(), h.addr, link.Credentials{Token: h.secret}, hello)
	if err != nil {
		return nil, err
	}
	raw := &rawLink{Link: l, hello: answer, replies: make(chan wire.Reply, 4096), acks: make(chan wire.ChunkAck, 4096), closed: make(chan struct{})}
	go func() {
		defer close(raw.closed)
		_ = l.Serve(link.Watch{}, func(messages []wire.Message) {
			for _, m := range messages {
				switch m := m.(type) {
				case *wire.Chunk:
					raw.acks <- m.Ack
				case wire.Reply:
					raw.replies <- m
				}
			}
		})
	}()
	h.Cleanup(func() {
		l.Abort(context.Canceled)
		<-raw.closed
	})
	return raw, nil
}

func (l *rawLink) post(m wire.Message) {
	if request, ok := m.(wire.Request); ok {
		l.last++
		request.SetNumber(l.last)
	}
	l.Post(m)
}

// ask gives the reply, and its error if it is a refusal.
func (l *rawLink) ask(request wire.Request) (wire.Reply, error) {
	for l.post(request); ; {
		select {
		case <-l.closed:
			return nil, io.EOF
		case reply := <-l.replies:
			if reply.Number() != l.last {
				continue
			}
			if refusal, ok := reply.(*wire.Failed); ok {
				return reply, &refusal.Error
			}
			return reply, nil
		}
	}
}

func calls(function, input string) []job.Task {
	return []job.Task{{Func: function, Input: []byte(input)}}
}

func command(args ...string) []job.Task { return []job.Task{{Command: &job.Command{Args: args}}} }
