package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/certs"
)

// serving starts harrier with exactly these arguments, and returns the address of its first member.
func (u *user) serving(args ...string) (*process, string) {
	u.Helper()
	cmd := u.command("harrier", append(args, "--log-format", "json")...)
	logs, logged := u.pipe()
	cmd.Stderr = logged
	p := u.start(cmd)
	logged.Close()
	var before []string
	for lines := bufio.NewScanner(logs); lines.Scan(); before = append(before, lines.Text()) {
		if strings.Contains(lines.Text(), `"msg":"ready"`) {
			go func() { _, _ = io.Copy(io.Discard, logs) }()
			return p, parsed[struct{ Listen string }](lines.Text()).Listen
		}
	}
	u.Fatalf("%q ended before it was ready: %q", args, before)
	return nil, ""
}

// echoOverHTTPS checks the certificate as any HTTP client would.
func (u *user) echoOverHTTPS(addr string) {
	u.Helper()
	transport := &http.Transport{TLSClientConfig: must(certs.LoadClient(filepath.Join(u.home, "tls"))), DisableKeepAlives: true}
	request := must(http.NewRequest("POST", "https://"+addr+"/v1/jobs?wait=true", strings.NewReader(jobOf([]string{"echo", "over https"}))))
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(u.harrier(0, "token", "--tls-dir", "tls").stdout))
	answer := must((&http.Client{Timeout: patience, Transport: transport}).Do(request))
	defer answer.Body.Close()
	u.expectIn(string(must(io.ReadAll(answer.Body))), `"stdout":"over https\n"`)
}

func (u *user) echoOn(addr string, flags ...string) {
	u.Helper()
	args := append(append([]string{"run", "-k", "--addr", addr}, flags...), "--", "echo", ":::", "a", "b", "c")
	u.expectIn(u.harrier(0, args...).stdout, "a\nb\nc\n")
}

func TestTLSCluster(t *testing.T) {
	u := newUser(t)
	u.expectIn(u.harrier(0, "init", "--dir", "tls").stdout, "--tls-dir")
	u.expectIn(u.harrier(2, "init", "--dir", "tls").stderr, "exists already")
	u.harrier(0, "init", "--dir", "other")

	scheduler, addr := u.serving("scheduler", "--tls-dir", "tls", "--listen", "127.0.0.1:0")
	worker, _ := u.serving("worker", "--tls-dir", "tls", "--join", addr)
	u.echoOn(addr, "--tls-dir", "tls")
	u.echoOverHTTPS(addr)
	u.echoOverHTTPS(strings.Replace(addr, "127.0.0.1", "localhost", 1))
	if got := u.harrier(0, "run", "--addr", addr, "--tls-dir", "tls", "--", "head", "-c", "3000000", ":::", "/dev/zero"); len(got.stdout) != 3000000 {
		t.Errorf("got %d bytes of output", len(got.stdout))
	}

	for args, want := range map[string]string{
		"run --addr ADDR --token-file tls/token -- true ::: a":                 "uses TLS",
		"run --addr ADDR --tls-dir other -- true ::: a":                        "was not signed by the CA",
		"run --addr ADDR --tls-dir tls --token-file other/token -- true ::: a": "refused the token",
		"worker --join ADDR --tls-dir other":                                   "was not signed by the CA",
		"worker --join ADDR --tls-dir absent":                                  "absent/ca.crt does not exist",
		"scheduler --token-file tls/token --listen 0.0.0.0:0":                  "harrier init",
	} {
		u.expectIn(u.harrier(2, strings.Fields(strings.Replace(args, "ADDR", addr, 1))...).stderr, want)
	}
	if _, err := os.Stat(filepath.Join(u.home, ".config")); err == nil {
		t.Error("a token was made, although the TLS folder has one")
	}

	t.Run("curl", func(t *testing.T) {
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip("curl is not installed")
		}
		curl := exec.Command("curl", "-q", "-sS", "--noproxy", "*", "--cacert", filepath.Join(u.home, "tls", "ca.crt"), "https://"+addr+"/healthz")
		if out, err := curl.CombinedOutput(); err != nil || !strings.Contains(string(out), `"ok"`) {
			t.Errorf("%v: %s", err, out)
		}
	})
	for _, p := range []*process{worker, scheduler} {
		if status := p.signal(syscall.SIGTERM).status(); status != 0 {
			t.Errorf("%q stopped with status %d", p.Args, status)
		}
	}
}

func TestIPv6Clusters(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	probe.Close()
	u := newUser(t)

	_, addr := u.serving("scheduler", "--listen", "[::1]:0", "--advertise", "[::1]")
	_, workerAddr := u.serving("worker", "--join", addr)
	u.expectIn(workerAddr, "[::1]:")
	u.echoOn(addr)

	u.harrier(0, "init", "--dir", "tls")
	_, addr = u.serving("dev", "--tls-dir", "tls", "--listen", "[::1]:0", "--workers", "1")
	u.serving("worker", "--tls-dir", "tls", "--join", addr)
	u.echoOn(addr, "--tls-dir", "tls")
	u.echoOverHTTPS(addr)
}
