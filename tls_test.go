package harrier_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/certs/certstest"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

func initTLS(t *testing.T) string {
	dir := t.TempDir()
	check(t, certs.Init(dir, nil))
	return dir
}

func stopAtOnce(t *testing.T, member interface{ Shutdown(context.Context) error }) {
	t.Cleanup(func() { _ = member.Shutdown(t.Context()) }) // which has ended by then
}

func TestOwnCertificatesThatNameOnlyTheirHost(t *testing.T) {
	ctx, ca := bounded(t), certstest.New(t)
	byName := ca.Folder(x509.Certificate{DNSNames: []string{"localhost"}})
	byIP := ca.Folder(x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})

	_, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, TLSDir: byName})
	expectError(t, err, harrier.ErrInvalid, "--advertise")

	scheduler := must(harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, TLSDir: byName, Listen: "localhost:0"}))
	stopAtOnce(t, scheduler)
	addrs := []string{scheduler.Addr()}
	stopAtOnce(t, must(harrier.StartWorker(ctx, harrier.WorkerConfig{Token: testToken, TLSDir: byIP, Join: addrs})))
	client := must(harrier.Dial(ctx, harrier.ClientConfig{Token: testToken, TLSDir: byIP, Addrs: addrs}))
	defer client.Close()
	eventually(t, "the worker is linked", func() bool { return len(must(client.Workers(ctx))) == 1 })
}

func TestTLSMismatchesAreFinal(t *testing.T) {
	ctx, dir := bounded(t), initTLS(t)
	for _, c := range []struct{ daemon, caller, want string }{
		{dir, "", "uses TLS"},
		{"", dir, "does not use TLS"},
		{dir, initTLS(t), "was not signed by the CA"},
	} {
		scheduler := must(harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, TLSDir: c.daemon}))
		stopAtOnce(t, scheduler)
		addrs := []string{scheduler.Addr()}
		_, err := harrier.Dial(ctx, harrier.ClientConfig{Token: testToken, TLSDir: c.caller, Addrs: addrs})
		expectError(t, err, harrier.ErrInvalid, c.want)
		_, err = harrier.StartWorker(ctx, harrier.WorkerConfig{Token: testToken, TLSDir: c.caller, Join: addrs})
		expectError(t, err, harrier.ErrInvalid, c.want)
	}
}

func TestHTTPS(t *testing.T) {
	ctx, dir := bounded(t), initTLS(t)
	entered, stopped := make(chan bool, 1), make(chan bool, 1)
	hold := harrier.Define("hold", func(ctx context.Context, _ int) (int, error) {
		entered <- true
		<-ctx.Done()
		stopped <- true
		return 0, ctx.Err()
	})
	scheduler := must(harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: testToken, TLSDir: dir}))
	stopAtOnce(t, scheduler)
	// A handshake that never starts must hold up nothing below.
	defer must(net.Dial("tcp", scheduler.Addr())).Close()
	stopAtOnce(t, must(harrier.StartWorker(ctx, harrier.WorkerConfig{
		Token: testToken, TLSDir: dir, Join: []string{scheduler.Addr()}, Funcs: []harrier.Handler{hold},
	})))
	eventually(t, "the worker is linked", func() bool { return len(must(scheduler.Client().Workers(ctx))) == 1 })

	connect := func() (*tls.Conn, *bufio.Reader) {
		conn := must(tls.Dial("tcp", scheduler.Addr(), must(certs.LoadClient(dir))))
		t.Cleanup(func() { conn.Close() })
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn, bufio.NewReader(conn)
	}
	post := func(conn net.Conn, mode, body string, length int) {
		must(fmt.Fprintf(conn, "POST /v1/jobs?%s=true HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			mode, testToken, length, body))
	}
	expect := func(answer *http.Response, status int, want string) {
		t.Helper()
		if got := string(must(io.ReadAll(answer.Body))); answer.StatusCode != status || !strings.Contains(got, want) {
			t.Errorf("got %s %s; want %d and %q", answer.Status, got, status, want)
		}
	}
	await := func(event chan bool, otherwise string) {
		t.Helper()
		select {
		case <-event:
		case <-ctx.Done():
			t.Fatal(otherwise)
		}
	}

	const held = `{"tasks": [{"func": "hold", "input": 1}]}`
	for _, mode := range []string{"wait", "stream"} {
		for _, farewell := range []func(*tls.Conn) error{(*tls.Conn).CloseWrite, func(c *tls.Conn) error { return c.NetConn().Close() }} {
			conn, _ := connect()
			post(conn, mode, held, len(held))
			await(entered, mode+": the task never started")
			check(t, farewell(conn))
			await(stopped, mode+": hanging up did not cancel the job")
		}
	}

	const slow = `{"tasks": [{"func": "sleep", "input": "50ms"}]}`
	conn, answers := connect()
	post(conn, "stream", slow, len(slow))
	stream := must(http.ReadResponse(answers, nil))
	post(conn, "wait", slow, len(slow)) // arrives while the first is watched
	expect(stream, 200, `{"end":true,"state":"succeeded"}`)
	expect(must(http.ReadResponse(answers, nil)), 200, "succeeded")

	// The watch has timed a read out, which must leave the connection whole. The caller is still
	// sending when it is refused.
	post(conn, "wait", strings.Repeat(" ", 8<<20), daemon.MaxBody+1)
	expect(must(http.ReadResponse(answers, nil)), 413, "256 MiB")

	plain := must(net.Dial("tcp", scheduler.Addr()))
	defer plain.Close()
	post(plain, "wait", slow, len(slow))
	expect(must(http.ReadResponse(bufio.NewReader(plain), nil)), 400, "https://")
}
