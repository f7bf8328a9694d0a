package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/harrier-sched/harrier"
)

func (c *cluster) anyScheduler() *daemon { return c.schedulers[rand.N(len(c.schedulers))] }

// goCaller leaves every failure to the client, and so may see none.
type goCaller struct {
	*cluster
	client  *harrier.Client
	dialled time.Time
}

func (*goCaller) String() string { return "Go" }

func (g *goCaller) close() {
	if g.client != nil {
		g.client.Close()
	}
}

func (g *goCaller) run(ctx context.Context, j *job) (results []result, err error) {
	// A client that was kept for good would settle on the scheduler that is never killed.
	if g.client == nil || time.Since(g.dialled) > 2*g.interval {
		g.close()
		g.client, err = harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{g.anyScheduler().addr, g.schedulers[0].addr}, Token: g.token})
		if g.dialled = time.Now(); err != nil {
			return nil, fmt.Errorf("dialling: %w", err)
		}
	}
	spec := harrier.JobSpec{Name: j.Name, Key: j.Key, Durable: j.Durable, Require: j.Require}
	for _, t := range j.Tasks {
		spec.Tasks = append(spec.Tasks, harrier.TaskSpec{ID: t.ID, Func: t.Func, Input: t.Input, Command: t.Command})
	}
	accepted, err := g.client.Submit(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("submitting: %w", err)
	}
	for r, err := range accepted.Results(ctx) {
		if err != nil {
			return results, fmt.Errorf("reading %s: %w", accepted.ID(), err)
		}
		results = append(results, result{r.Index, r.Attempt, r.ID, string(r.State), string(r.Output) + string(r.Stdout), r.Error})
	}
	return results, nil
}

// httpCaller submits to one scheduler, and reads from any, resuming where a stream broke.
type httpCaller struct{ *cluster }

func (httpCaller) String() string { return "HTTP" }

func (httpCaller) close() {}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: len(kinds)}}

func (d *daemon) request(ctx context.Context, token, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+d.addr+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return web.Do(request)
}

func (h httpCaller) run(ctx context.Context, j *job) (results []result, err error) {
	owner := h.anyScheduler()
	life, crashes := owner.life(), h.crashes.Load()
	path, err := h.submit(ctx, owner, j)
	if err != nil {
		return nil, err
	}
	for {
		status, err := h.follow(ctx, path, &results)
		switch {
		case err == nil:
			return results, nil
		case status == http.StatusGone && !j.Durable && (crashes%2 == 1 || h.crashes.Load() != crashes):
			return results, errOwnerKilled
		case status >= 400 && status != http.StatusServiceUnavailable, !pause(ctx, 20*time.Millisecond):
			return results, fmt.Errorf("reading %s, given to %s: %w", path, life, err)
		}
	}
}

func (h httpCaller) submit(ctx context.Context, to *daemon, j *job) (path string, err error) {
	body, err := json.Marshal(j)
	if err != nil {
		return "", err
	}
	answer, err := to.request(ctx, h.token, "POST", "/v1/jobs", body)
	if ctx.Err() != nil {
		return "", fmt.Errorf("submitting to %s: %w", to.name, ctx.Err())
	} else if err != nil {
		return "", errNotAccepted
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body) // the header is the acknowledgement
	switch answer.StatusCode {
	case http.StatusAccepted:
		return answer.Header.Get("Location"), nil
	case http.StatusServiceUnavailable:
		return "", errNotAccepted
	}
	return "", fmt.Errorf("submitting to %s: %s %s", to.name, answer.Status, text)
}

// follow adds to results, and returns no error once it has seen the last line.
func (h httpCaller) follow(ctx context.Context, path string, results *[]result) (status int, err error) {
	answer, err := h.anyScheduler().request(ctx, h.token, "GET", fmt.Sprint(path, "/results?after=", len(*results)), nil)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	for lines := json.NewDecoder(answer.Body); ; {
		var line struct {
			End               bool
			Index, Attempt    int
			ID, State, Stdout string
			Output, Error     json.RawMessage
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return 0, err
		case line.End:
			_, _ = io.Copy(io.Discard, answer.Body) // so that the connection is used again
			return answer.StatusCode, nil
		case line.State == "":
			return answer.StatusCode, fmt.Errorf("%s %s", answer.Status, line.Error)
		}
		output := string(bytes.TrimPrefix(line.Output, []byte("null"))) + line.Stdout
		*results = append(*results, result{line.Index, line.Attempt, line.ID, line.State, output, string(line.Error)})
	}
}
