package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/harrier-sched/harrier"
)

func start(t *testing.T, shard harrier.Handler) (*harrier.Local, func(query string) *httptest.ResponseRecorder) {
	local, err := harrier.StartLocal(t.Context(), harrier.LocalConfig{Workers: 2, Slots: 4, Funcs: []harrier.Handler{shard}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { local.Close() })
	return local, func(query string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		newService(local.Client()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/primes?"+query, nil))
		return response
	}
}

func expect(t *testing.T, response *httptest.ResponseRecorder, want answer) {
	t.Helper()
	var got answer
	if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d %s, want %+v", response.Code, response.Body, want)
	}
}

func TestAllShardsAnswer(t *testing.T) {
	_, get := start(t, countPrimes)
	expect(t, get("below=100000&deadline=10s"), answer{Primes: 9592, Answered: 50, Missing: []span{}})
	expect(t, get("below=8&deadline=10s"), answer{Primes: 4, Answered: 50, Missing: []span{}})
}

func TestLateShardsAreLeftOutAndStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck atomic.Int64
		_, get := start(t, harrier.Define(countPrimes.Name(), func(ctx context.Context, s span) (int, error) {
			if s.From == 0 || s.From == 980 {
				stuck.Add(1)
				defer stuck.Add(-1)
				<-ctx.Done()
				return 0, ctx.Err()
			}
			return primesIn(ctx, s)
		}))
		// Of the 168 primes below 1,000, eight are below 20 and three above 980.
		expect(t, get("below=1000&deadline=100ms"), answer{Primes: 157, Answered: 48, Missing: []span{{0, 20}, {980, 1000}}})
		synctest.Wait()
		if n := stuck.Load(); n != 0 {
			t.Errorf("%d attempts still run", n)
		}
	})
}

func TestRefusals(t *testing.T) {
	local, get := start(t, countPrimes)
	for query, want := range map[string]string{"": "below:", "below=-1": "below:", "below=9&deadline=soon": "deadline:", "below=9&deadline=1h": "deadline:"} {
		if got := get(query); got.Code != http.StatusBadRequest || !strings.HasPrefix(got.Body.String(), want) {
			t.Errorf("%q: got %d %s", query, got.Code, got.Body)
		}
	}
	local.Close()
	if got := get("below=9"); got.Code != http.StatusServiceUnavailable {
		t.Errorf("with no cluster, got %d %s", got.Code, got.Body)
	}
}
