package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/token"
)

const (
	validYears = 10
	clockSkew  = 24 * time.Hour // how far behind a member's clock may be on the first day
	maxHosts   = 200            // keeps the certificate within what a handshake may carry
	maxHost    = 253
)

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// Init writes a new cluster's token and TLS files to dir: all of them, or none if any exists.
// The certificate bears MemberName, the loopback names and hosts. The CA's key is not kept, so
// that nobody can sign another.
func Init(dir string, hosts []string) error {
	now := time.Now()
	member := &x509.Certificate{
		Subject:   pkix.Name{CommonName: MemberName},
		NotBefore: now.Add(-clockSkew), NotAfter: now.AddDate(validYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if len(hosts) > maxHosts {
		return job.Errorf(job.Invalid, "--host: there are over %d; members need none, and a name like *.example.com covers many", maxHosts)
	}
	for _, host := range append([]string{MemberName, "localhost", "127.0.0.1", "::1"}, hosts...) {
		switch ip := net.ParseIP(strings.Trim(host, "[]")); {
		case ip != nil:
			member.IPAddresses = append(member.IPAddresses, ip)
		case len(host) <= maxHost && hostName.MatchString(host):
			member.DNSNames = append(member.DNSNames, host)
		default:
			return job.Errorf(job.Invalid, "--host: %.300q is not a host's name or IP address; write it in ASCII and with no port, such as sched.example.com", host)
		}
	}
	files, err := issue(member)
	if err != nil {
		return err
	}
	return save(filepath.Clean(dir), append(files, file{token.File, 0o600, []byte(token.New() + "\n")}))
}

// issue signs a certificate with a CA made for the purpose.
func issue(member *x509.Certificate) ([]file, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, err); err != nil {
		return nil, err
	}
	ca := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Harrier CA " + rand.Text()[:8]}, // tells clusters apart
		NotBefore: member.NotBefore, NotAfter: member.NotAfter,
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return nil, err
	}
	// Only the parsed form has the key id, by which strict clients want the CA named.
	if ca, err = x509.ParseCertificate(caDER); err != nil {
		return nil, err
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, member, ca, key.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return []file{
		{CAFile, 0o644, encode("CERTIFICATE", caDER)},
		{CertFile, 0o644, encode("CERTIFICATE", certDER)},
		{KeyFile, 0o600, encode("PRIVATE KEY", keyDER)},
	}, errors.Join(certErr, keyErr)
}

func save(dir string, files []file) error {
	err := place(dir, files)
	if taken, ok := errors.AsType[*os.LinkError](err); ok && errors.Is(err, fs.ErrExist) {
		return job.Errorf(job.Invalid, "%s exists already, and a cluster may depend on it; nothing was written. "+
			"Choose another --dir, or remove the old files", taken.New)
	}
	if err != nil {
		return job.Errorf(job.Invalid, "cannot write to %s: %v; give --dir a folder that this user can write to", dir, err)
	}
	return nil
}

// place finishes the files in a draft folder. That becomes dir in one step, if there is no dir yet.
// Otherwise they are linked in, which unlike a rename replaces nothing.
func place(dir string, files []file) error {
	_, err := os.Stat(dir)
	isNew, beside := errors.Is(err, fs.ErrNotExist), dir
	if isNew {
		beside = filepath.Dir(dir)
	}
	if err := os.MkdirAll(beside, 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(beside, ".harrier-init-*") // mode 0700
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for _, f := range files {
		if err := f.write(draft); err != nil {
			return err
		}
	}
	if isNew {
		return os.Rename(draft, dir)
	}
	for i, f := range files {
		if err := os.Link(filepath.Join(draft, f.name), filepath.Join(dir, f.name)); err != nil {
			for _, linked := range files[:i] {
				_ = os.Remove(filepath.Join(dir, linked.name)) // the first error is the one to tell
			}
			return err
		}
	}
	return nil
}

func (f file) write(dir string) error {
	out, err := os.OpenFile(filepath.Join(dir, f.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.data)
	return errors.Join(err, out.Sync(), out.Close())
}
