package main

import (
	"testing"

	"github.com/go-faster/jx"
)

func TestTheFastClientChecksEveryResult(t *testing.T) {
	for answer, good := range map[string]bool{
		`{"id":"a","state":"succeeded","results":[{"index":0,"state":"succeeded"},{"state":"succeeded"}]}`: true,
		`{"state":"failed","results":[{"state":"succeeded"},{"state":"succeeded"}]}`:                       false,
		`{"state":"succeeded","results":[{"state":"succeeded"},{"state":"lost"}]}`:                         false,
		`{"state":"succeeded","results":[{"state":"succeeded"},{}]}`:                                       false,
		`{"state":"succeeded","results":[{"state":"succeeded"}]}`:                                          false,
		`{"state":"succeeded","results":[{"state":"succeeded"},{"state":"succeeded"}`:                      false,
	} {
		if err := expectSuccesses(jx.DecodeStr(answer), 2); (err == nil) != good {
			t.Errorf("%s: got %v", answer, err)
		}
	}
}
