package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// httpCaller posts jobs with the standard client, on connections that are kept alive.
type httpCaller struct {
	addr, bearer string
	transport    *http.Transport
}

func newHTTPCaller(addr, token string) *httpCaller {
	return &httpCaller{addr, "Bearer " + token, &http.Transport{MaxIdleConnsPerHost: oneTaskCallers}}
}

// startHTTP is Harrier through its HTTP API.
func startHTTP(l *lab) (cluster, error) {
	c, err := startHarrier(l)
	if err != nil {
		return nil, err
	}
	c.close() // its link was needed only to wait for the workers
	return newHTTPCaller(c.addr, l.token), nil
}

func (c *httpCaller) close() { c.transport.CloseIdleConnections() }

// url waits for the answer to a small job, and streams the results of a large one.
func (c *httpCaller) url(tasks int) string {
	if tasks > jobSize {
		return "http://" + c.addr + "/v1/jobs?stream=true"
	}
	return "http://" + c.addr + "/v1/jobs?wait=true"
}

func noopsJSON(tasks int) []byte {
	return []byte(`{"tasks":[` + strings.Repeat(`{"func":"noop"},`, tasks-1) + `{"func":"noop"}]}`)
}

func (c *httpCaller) post(ctx context.Context, url string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.bearer)
	answer, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		defer answer.Body.Close()
		text, _ := io.ReadAll(answer.Body)
		return nil, fmt.Errorf("%s: %s", answer.Status, text)
	}
	return answer.Body, nil
}

func (c *httpCaller) prepare(j job) (runner, error) {
	if j.payload() != "" {
		return nil, errors.New("only no-ops are measured over HTTP")
	}
	url, body := c.url(j.tasks), noopsJSON(j.tasks)
	return func(ctx context.Context) error {
		answer, err := c.post(ctx, url, body)
		if err != nil {
			return err
		}
		defer answer.Close()
		succeeded, err := countSuccesses(answer)
		if err == nil && succeeded != j.tasks {
			err = fmt.Errorf("%d of %d tasks succeeded", succeeded, j.tasks)
		}
		return err
	}, nil
}

// countSuccesses reads either one object with all the results, or a line for each.
func countSuccesses(body io.Reader) (count int, err error) {
	for values := json.NewDecoder(body); ; {
		var value struct {
			End     bool
			State   string
			Results []struct{}
		}
		switch err := values.Decode(&value); {
		case errors.Is(err, io.EOF):
			return count, nil
		case err != nil:
			return count, err
		case value.State == "succeeded" && !value.End:
			count += max(1, len(value.Results))
		}
	}
}
