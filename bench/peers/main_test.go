package main

import (
	"strings"
	"testing"
)

func TestTableHasMediansAndTheirRatio(t *testing.T) {
	chosen, err := choose("no-ops")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = printTable(&out, chosen, map[series][]float64{
		{"no-ops/s", "harrier"}: {900, 100, 300},
		{"no-ops/s", "nats"}:    {500, 300},
	})
	const want = "no-ops/s 300 (100-900) nats 400 (300-500) 0.75"
	if err != nil || !strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("got %v and\n%s\nwant %s", err, &out, want)
	}
}
