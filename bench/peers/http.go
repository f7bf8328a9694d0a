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

// httpCluster is Harrier through its HTTP API, with the standard client and connections kept alive.
type httpCluster struct {
	*harrierCluster
	transport *http.Transport
}

func startHTTP(l *lab) (cluster, error) {
	c, err := startHarrier(l)
	return &httpCluster{c, &http.Transport{MaxIdleConnsPerHost: oneTaskCallers}}, err
}

func (c *httpCluster) close() {
	c.transport.CloseIdleConnections()
	c.harrierCluster.close()
}

// prepare waits for the answer to a small job, and streams the results of a large one.
func (c *httpCluster) prepare(j job) (runner, error) {
	if j.payload() != "" {
		return nil, errors.New("only no-ops are measured over HTTP")
	}
	url := "http://" + c.addr + "/v1/jobs?wait=true"
	if j.tasks > jobSize {
		url = "http://" + c.addr + "/v1/jobs?stream=true"
	}
	body := []byte(`{"tasks":[` + strings.Repeat(`{"func":"noop"},`, j.tasks-1) + `{"func":"noop"}]}`)
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		answer, err := c.transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			text, _ := io.ReadAll(answer.Body)
			return fmt.Errorf("%s: %s", answer.Status, text)
		}
		succeeded, err := countSuccesses(answer.Body)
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
