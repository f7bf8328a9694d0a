package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/certs/certstest"
	"github.com/harrier-sched/harrier/internal/job"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, want := range words {
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want a refusal that says %q", err, want)
		}
	}
}

func initialised(t *testing.T, hosts ...string) string {
	dir := filepath.Join(t.TempDir(), "new", "tls")
	check(t, Init(dir+"/", hosts))
	return dir
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		files[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return files
}

// shake connects a client that believes it has dialled addr.
func shake(client, member *tls.Config, addr string) error {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	defer near.Close()
	defer far.Close()
	go func() { _ = Server(far, member).Handshake() }()
	_, err := Client(near, client, addr)
	return err
}

func TestInitServesEveryAddressAndOrdinaryClients(t *testing.T) {
	dir := initialised(t, "sched.example.com", "[fd00::5]", "*.example.net")
	for name, want := range map[string]fs.FileMode{".": 0o700, "token": 0o600, KeyFile: 0o600} {
		if got := must(os.Stat(filepath.Join(dir, name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v", name, got)
		}
	}
	client, member := must(LoadClient(dir)), must(LoadMember(dir))
	check(t, shake(client, member, "anywhere.example:7420"))
	for _, host := range []string{"localhost", "127.0.0.1", "::1", "sched.example.com", "fd00::5", "a.example.net"} {
		_, err := member.Certificates[0].Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: client.RootCAs})
		check(t, err)
	}
}

func TestInitWritesAllOrNothing(t *testing.T) {
	names := []string{CAFile, CertFile, KeyFile, "token"}
	for _, name := range names {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
		expectRefusal(t, Init(dir, nil), name+" exists already")
		if got := contents(dir); !maps.Equal(got, map[string]string{name: "mine"}) {
			t.Errorf("beside %s: %v", name, got)
		}
		expectRefusal(t, Init(filepath.Join(dir, name, "under"), nil), "cannot write")
	}
	for _, host := range []string{"", "a:7420", "https://a", "a b", "bücher.example"} {
		dir := t.TempDir()
		if expectRefusal(t, Init(dir, []string{host}), "--host"); len(contents(dir)) > 0 {
			t.Errorf("%q left files", host)
		}
	}
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "new")} {
		var racing sync.WaitGroup
		var won atomic.Int32
		for range 4 {
			racing.Go(func() {
				if Init(dir, nil) == nil {
					won.Add(1)
				}
			})
		}
		racing.Wait()
		_, err := LoadMember(dir)
		if got := slices.Sorted(maps.Keys(contents(dir))); won.Load() != 1 || err != nil || !slices.Equal(got, names) {
			t.Errorf("%d runs succeeded, and left %v: %v", won.Load(), got, err)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	dir := certstest.New(t).Folder(x509.Certificate{DNSNames: []string{"a.example"}})
	for name, text := range contents(dir) {
		text = strings.NewReplacer("-----BEGIN", "\uFEFF-----BEGIN", "\n", "\r\n").Replace(strings.TrimSpace(text))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	check(t, shake(must(LoadClient(dir)), must(LoadMember(dir)), "a.example:1"))
}

func TestBadFilesAreNamed(t *testing.T) {
	other := contents(initialised(t))
	for _, c := range []struct{ name, text, want string }{
		{CAFile, "", "does not exist"},
		{CertFile, "", "does not exist"},
		{KeyFile, "", "does not exist"},
		{CAFile, "junk", "holds no certificate"},
		{CertFile, "junk", "PEM"},
		{KeyFile, other[KeyFile], "does not match"},
		{CAFile, other[CAFile], "was not signed by the CA"},
	} {
		dir := initialised(t)
		path := filepath.Join(dir, c.name)
		if check(t, os.Remove(path)); c.text != "" {
			check(t, os.WriteFile(path, []byte(c.text), 0o600))
		}
		_, err := LoadMember(dir)
		expectRefusal(t, err, c.name, c.want)
	}
}

func TestPeersAreChecked(t *testing.T) {
	ca := certstest.New(t)
	own := ca.Folder(x509.Certificate{DNSNames: []string{"a.example"}, IPAddresses: []net.IP{net.IPv6loopback}})
	client, member := must(LoadClient(own)), must(LoadMember(own))
	check(t, shake(client, member, "a.example:1"))
	check(t, shake(client, member, "[::1]:1"))
	expectRefusal(t, shake(client, member, "b.example:1"), `is for "a.example, ::1", not for b.example`)
	expectRefusal(t, shake(client, must(LoadMember(initialised(t))), "localhost:1"), "was not signed by the CA")

	for want, template := range map[string]x509.Certificate{
		"has expired":    {NotAfter: time.Now().Add(-time.Hour)},
		"not valid yet":  {NotBefore: time.Now().Add(time.Hour)},
		"for a TLS serv": {ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}},
	} {
		template.DNSNames = []string{MemberName}
		dir := ca.Folder(template)
		_, err := LoadMember(dir)
		expectRefusal(t, err, want, dir)
		unchecked := must(tls.LoadX509KeyPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)))
		expectRefusal(t, shake(client, &tls.Config{Certificates: []tls.Certificate{unchecked}}, "a.example:1"), want, "a.example:1")
	}
}
