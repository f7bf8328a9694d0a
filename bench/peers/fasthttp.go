package main

import (
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"
)

const (
	bareServerRole = "bare-server"
	bareServer     = "fasthttp, answering at once"
)

var bareServerReady = regexp.MustCompile(`listening on (\S+)\n`)

// httpJobs shows what Harrier adds to HTTP itself. Both sides have the same client, request and answer.
var httpJobs = workload{
	name: "http-jobs", rounds: 5, figures: []string{"jobs a second"},
	sides: []side{
		{name: "Harrier, HTTP", beside: bareServer, measure: warm(startHTTP, oneByOne)},
		{name: bareServer, measure: warm(bareServerFor(1), oneByOne)},
		{name: "Harrier, HTTP" + fastClient, beside: bareServer + fastClient, measure: warm(withFastClient(startHTTP), oneByOne)},
		{name: bareServer + fastClient, measure: warm(withFastClient(bareServerFor(1)), oneByOne)},
	},
}

// bareServerFor answers jobs of so many tasks. It takes the answer from a real cluster, so that the client has as much to read from both.
func bareServerFor(tasks int) system {
	return func(l *lab) (cluster, error) { return startBareServer(l, tasks, 0) }
}

// startHTTPRelay is the floor of a round trip over HTTP. It is for one caller.
func startHTTPRelay(l *lab) (cluster, error) { return startBareServer(l, 1, workers) }

func startBareServer(l *lab, tasks, echoes int) (cluster, error) {
	answer, err := answerTo(l, tasks)
	if l.stopDaemons(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	addrs, err := startEchoes(l, self, echoes)
	if err != nil {
		return nil, err
	}
	addr, err := l.start(bareServerReady, self, bareServerRole, peerWorker{Addr: strings.Join(addrs, " "), Answer: string(answer)}.encode())
	return newHTTPCaller(addr, l.token), err
}

func answerTo(l *lab, tasks int) ([]byte, error) {
	c, err := startHarrier(l)
	if err != nil {
		return nil, err
	}
	defer c.close()
	caller := newHTTPCaller(c.addr, l.token)
	defer caller.close()
	answer, err := caller.post(l.ctx, caller.url(tasks), noopsJSON(tasks))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// serveBare checks the token, and makes a round trip to one of the addresses if it has any.
func serveBare(w peerWorker) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	next, err := dialRelay(strings.Fields(w.Addr))
	if err != nil {
		return err
	}
	pass, _ := next.prepare(job{tasks: 1}) // that is its one job
	bearer, answer := []byte("Bearer "+w.token), []byte(w.Answer)
	server := &fasthttp.Server{NoDefaultServerHeader: true, NoDefaultDate: true, Handler: func(ctx *fasthttp.RequestCtx) {
		if subtle.ConstantTimeCompare(ctx.Request.Header.Peek("Authorization"), bearer) == 0 {
			ctx.SetStatusCode(fasthttp.StatusUnauthorized)
			return
		}
		if len(next.conns) > 0 {
			exitOn(pass(ctx), 1)
		}
		ctx.SetContentType("application/json")
		ctx.Response.SetBodyRaw(answer)
	}}
	fmt.Println("listening on", listener.Addr())
	return server.Serve(listener)
}
