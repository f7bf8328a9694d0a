package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func (c *caller) getRange(path, byteRange string, status int) *http.Response {
	c.Helper()
	must(fmt.Fprintf(c.conn, "GET %s HTTP/1.1\r\nHost: test\r\nRange: %s\r\n\r\n", path, byteRange))
	return c.receive(status)
}

func TestOutputTakesRanges(t *testing.T) {
	c := newServer(t).connect()
	got := ask[waited](c, "POST /v1/jobs?wait=true", `{"tasks": [{"command": ["seq", "200000"]}, {"func": "echo", "input": "<b>"}]}`, 200)
	if r := got.Results[0]; len(*r.Stdout) != 1<<20 || r.StdoutSize != 1288895 || !r.Truncated {
		t.Errorf("the result has %d bytes of %d", len(*r.Stdout), r.StdoutSize)
	}
	tasks := "/v1/jobs/" + got.ID + "/tasks/"
	for _, want := range []struct {
		path, asked  string
		status       int
		contentRange string
		body         string
	}{
		{"0/stdout", "bytes=-7", 206, "bytes 1288888-1288894/1288895", "200000\n"},
		{"0/stdout?follow", "bytes=2-5", 206, "bytes 2-5/1288895", "2\n3\n"},
		{"0/stdout", "bytes=1288893-99999999999999999999", 206, "bytes 1288893-1288894/1288895", "0\n"},
		{"0/stdout", "bytes=1288895-", 416, "bytes */1288895", ""},
		{"0/stderr", "bytes=-7", 200, "", ""},
		{"1/stdout", "bytes=-99", 206, "bytes 0-4/5", `"<b>"`},
		{"1/stdout", "bytes=3-1", 200, "", `"<b>"`},
	} {
		answer := c.getRange(tasks+want.path, want.asked, want.status)
		body, header := readAll(answer), answer.Header
		if header.Get("Content-Range") != want.contentRange || want.status < 400 && (body != want.body ||
			header.Get("Content-Type") != "application/octet-stream" || header.Get("X-Content-Type-Options") != "nosniff" || header.Get(extentHeader) != "whole") {
			t.Errorf("%+v: got %v and %.50q", want, header, body)
		}
	}
	if r := ask[struct{ Result resultView }](c, "GET "+tasks+"0?output=false", "", 200).Result; *r.Stdout != "" || r.StdoutSize != 1288895 {
		t.Errorf("without output, the result has %d bytes of %d", len(*r.Stdout), r.StdoutSize)
	}
	for path, status := range map[string]int{"0/stdout?attempt=2": 404, "0/stdout?attempt=0": 400, "2/stderr": 404} {
		ask[any](c, "GET "+tasks+path, "", status)
	}
}

func TestFollowedOutputEndsCleanlyOnlyWithItsAttempt(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	const task = `{"command": ["sh", "-c", "echo clue; echo why >&2; exec sleep 600"]}`
	tasks := "/v1/jobs/" + ask[waited](c, "POST /v1/jobs", `{"tasks": [`+task+`,`+task+`]}`, 202).ID + "/tasks/"
	var answers [2]*http.Response
	for i := range answers {
		answers[i] = s.connect().getRange(fmt.Sprint(tasks, i, "/stdout?follow=true"), "bytes=1-", 206)
		start := make([]byte, len("lue\n"))
		if must(io.ReadFull(answers[i].Body, start)); string(start) != "lue\n" || !strings.HasSuffix(answers[i].Header.Get("Content-Range"), "/*") {
			t.Errorf("got %v and %q", answers[i].Header, start)
		}
	}
	ask[any](c, "DELETE "+tasks+"0", "", 200)
	if rest := readAll(answers[0]); rest != "" {
		t.Errorf("got %q", rest)
	}
	_ = s.cluster.Close()
	if _, err := io.ReadAll(answers[1].Body); err == nil {
		t.Error("a stream that broke looks complete")
	}
}

func FuzzParseRange(f *testing.F) {
	for _, header := range []string{"bytes=0-0", "bytes=-0", "bytes=5-", "bytes=1-2,4-5", "bytes=99999999999999999999-99999999999999999999"} {
		f.Add(header, uint32(3))
	}
	f.Fuzz(func(t *testing.T, header string, size uint32) {
		if start, end, partial := parseRange(header, int64(size)); start < 0 || end <= start || !partial && start != 0 {
			t.Errorf("got %d to %d", start, end)
		}
	})
}
