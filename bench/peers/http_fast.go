package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"
)

// fastClient ends the name of a row whose client is a fastCaller.
const fastClient = ", fast client"

// fastCaller posts jobs with fasthttp's client, and decodes the answers without reflection.
type fastCaller struct {
	*httpCaller
	client *fasthttp.HostClient
}

// withFastClient changes the client of a system that is reached over HTTP.
func withFastClient(start system) system {
	return func(l *lab) (cluster, error) {
		c, err := start(l)
		if err != nil {
			return nil, err
		}
		standard := c.(*httpCaller)
		return &fastCaller{standard, &fasthttp.HostClient{Addr: standard.addr, ReadTimeout: hangTimeout}}, nil
	}
}

func (c *fastCaller) close() { c.client.CloseIdleConnections() }

func (c *fastCaller) prepare(j job) (runner, error) {
	if j.payload() != "" || j.tasks > jobSize {
		return nil, errors.New("only small jobs of no-ops are measured with the fast client")
	}
	var request fasthttp.Request
	var answer fasthttp.Response
	var values jx.Decoder
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.Set("Authorization", c.bearer)
	request.SetRequestURI(c.url(j.tasks))
	request.SetBodyRaw(noopsJSON(j.tasks))
	return func(ctx context.Context) error {
		if err := cmp.Or(c.client.Do(&request, &answer), ctx.Err()); err != nil {
			return err
		}
		if answer.StatusCode() != fasthttp.StatusOK {
			return fmt.Errorf("%d: %s", answer.StatusCode(), answer.Body())
		}
		values.ResetBytes(answer.Body())
		return expectSuccesses(&values, j.tasks)
	}, nil
}

// expectSuccesses reads the whole answer, in which the job and each of its results must have succeeded.
func expectSuccesses(d *jx.Decoder, tasks int) error {
	results := 0
	err := expectSuccess(d, func(key []byte) error {
		if string(key) != "results" {
			return d.Skip()
		}
		return d.Arr(func(d *jx.Decoder) error {
			results++
			return expectSuccess(d, func([]byte) error { return d.Skip() })
		})
	})
	if err == nil && results != tasks {
		err = fmt.Errorf("%d tasks gave %d results", tasks, results)
	}
	return err
}

// expectSuccess reads an object whose state must be succeeded, and leaves its other fields to read.
func expectSuccess(d *jx.Decoder, read func(key []byte) error) error {
	succeeded := false
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if string(key) != "state" {
			return read(key)
		}
		state, err := d.StrBytes()
		succeeded = string(state) == "succeeded"
		return err
	})
	if err == nil && !succeeded {
		err = errors.New("a job or a task did not succeed")
	}
	return err
}
