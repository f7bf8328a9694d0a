package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/job"
)

// api reaches a cluster as any HTTP client does.
type api struct {
	transport *http.Transport
	urls      []string
	bearer    string
}

func newAPI(addrs []string, secret string, secure *tls.Config) (target, error) {
	a := &api{bearer: "Bearer " + secret, transport: &http.Transport{MaxIdleConnsPerHost: maxInFlightHTTP, DisableCompression: true}}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
		a.transport.DialTLSContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			defer context.AfterFunc(ctx, func() { socket.Close() })()
			conn, err := certs.Client(socket, secure, addr)
			if err != nil {
				socket.Close()
			}
			return conn, err
		}
	}
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, job.Errorf(job.Invalid, "%q is not a scheduler's address; write HOST:PORT, such as 127.0.0.1:7420", addr)
		}
		a.urls = append(a.urls, scheme+addr+"/v1/")
	}
	return a, nil
}

// ask returns an answer whose status is 200, or else an error.
func (a *api) ask(ctx context.Context, method, url string, body []byte) (*http.Response, error) {
	q, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, job.Errorf(job.Invalid, "addr: %v", err)
	}
	q.Header.Set("Authorization", a.bearer)
	answer, err := a.transport.RoundTrip(q)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), job.Errorf(job.Unavailable, "%s could not be reached; check the address: %v", q.Host, err))
	}
	if answer.StatusCode == http.StatusOK {
		return answer, nil
	}
	defer finish(answer)
	var refusal struct{ Error *job.Error }
	if json.NewDecoder(answer.Body).Decode(&refusal) != nil || refusal.Error == nil {
		return nil, job.Errorf(job.Unavailable, "%s answered %s; check that it is a scheduler", q.Host, answer.Status)
	}
	return nil, refusal.Error
}

// finish reads an answer to its end, so that its connection is used again.
func finish(answer *http.Response) {
	_, _ = io.Copy(io.Discard, answer.Body)
	answer.Body.Close()
}

func (a *api) run(ctx, grace context.Context, n int, r *request, each func(*job.Result) bool) error {
	body, err := r.json()
	if err != nil {
		return err
	}
	url := a.urls[n%len(a.urls)] + "jobs"
	answer, err := a.ask(grace, http.MethodPost, url+"?stream=true", body)
	if err != nil {
		return err
	}
	defer finish(answer)
	// Hanging up would not cancel a durable job. The results end once this has.
	confirmed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(confirmed)
		if done, err := a.ask(grace, http.MethodDelete, url+"/"+answer.Header.Get("Harrier-Job-Id"), nil); err == nil {
			finish(done)
		}
	})
	err = readResults(answer.Body, each)
	if !stop() {
		<-confirmed
		return ctx.Err()
	}
	return err
}

func readResults(body io.Reader, each func(*job.Result) bool) error {
	for lines := json.NewDecoder(body); ; {
		var line struct {
			End    bool
			Index  int
			State  string
			Queued float64         `json:"queued_ms"`
			Ran    float64         `json:"run_ms"`
			Error  json.RawMessage // a task's is text, and the scheduler's an object
		}
		if err := lines.Decode(&line); err != nil {
			return job.Errorf(job.Unavailable, "the results broke off: %v", err)
		}
		result := job.Result{Index: line.Index, State: job.Succeeded, Queued: time.Duration(line.Queued * 1e6), Ran: time.Duration(line.Ran * 1e6)}
		switch {
		case line.End:
			return nil
		case line.State == "":
			refusal := job.Errorf(job.Unavailable, "a line of the results has no state")
			_ = json.Unmarshal(line.Error, refusal) // or that message stands
			return refusal
		case line.State != job.Succeeded.String():
			result.State, result.Fault = job.Failed, &job.Fault{Message: line.State}
			_ = json.Unmarshal(line.Error, &result.Fault.Message) // or the state stands
		}
		each(&result)
	}
}

// use takes the word of the first scheduler that answers.
func (a *api) use(ctx context.Context) (busy, slots int, err error) {
	var answer *http.Response
	for _, url := range a.urls {
		if answer, err = a.ask(ctx, http.MethodGet, url+"capacity", nil); err == nil {
			break
		}
	}
	if err != nil {
		return 0, 0, err
	}
	defer finish(answer)
	var capacity struct{ Running, Slots int }
	err = json.NewDecoder(answer.Body).Decode(&capacity)
	return capacity.Running, capacity.Slots, err
}

func (a *api) close() { a.transport.CloseIdleConnections() }
