package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/job"
)

// The files of a TLS folder.
const (
	CAFile   = "ca.crt"
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
)

// LoadClient reads what a client needs, which is only the CA. No folder gives nil: no TLS.
func LoadClient(dir string) (*tls.Config, error) {
	if dir == "" {
		return nil, nil
	}
	ca, err := readPEM(dir, CAFile)
	if err != nil {
		return nil, err
	}
	return clientConfig(dir, ca)
}

func clientConfig(dir string, ca []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, invalid("%s holds no certificate; put the cluster's CA there, in PEM form", filepath.Join(dir, CAFile))
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// LoadMember reads what a daemon needs to accept and to dial, and refuses a certificate that its
// peers would refuse. No folder gives nil: no TLS.
func LoadMember(dir string) (*tls.Config, error) {
	files, err := ReadMember(dir)
	if err != nil {
		return nil, err
	}
	return files.Config()
}

// Files is what a daemon's TLS folder holds.
type Files struct {
	Dir           string // for messages
	CA, Cert, Key []byte
}

// ReadMember is nil for no folder.
func ReadMember(dir string) (*Files, error) {
	if dir == "" {
		return nil, nil
	}
	ca, caErr := readPEM(dir, CAFile)
	cert, certErr := readPEM(dir, CertFile)
	key, keyErr := readPEM(dir, KeyFile)
	if caErr == nil {
		_, caErr = clientConfig(dir, ca)
	}
	return &Files{dir, ca, cert, key}, cmp.Or(caErr, certErr, keyErr)
}

// Config is as [LoadMember] gives it.
func (f *Files) Config() (*tls.Config, error) {
	if f == nil {
		return nil, nil
	}
	config, err := clientConfig(f.Dir, f.CA)
	if err != nil {
		return nil, err
	}
	certPath := filepath.Join(f.Dir, CertFile)
	pair, err := tls.X509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, invalid("cannot use %s with %s: %v; put a certificate and its own key there, in PEM form and with no passphrase",
			certPath, filepath.Join(f.Dir, KeyFile), err)
	}
	chain, err := x509.ParseCertificates(bytes.Join(pair.Certificate, nil))
	if err != nil {
		return nil, invalid("%s: %v; put the certificate there, followed by any intermediate ones", certPath, err)
	}
	if err := verifyChain(certPath, chain, config.RootCAs); err != nil {
		return nil, err
	}
	pair.Leaf = chain[0]
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func readPEM(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, name)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, invalid("%s does not exist; copy the cluster's there, or make the files of a new cluster with `harrier init --dir %s`", path, dir)
	case err != nil:
		return nil, invalid("%v; --tls-dir must name a folder with a %s that this user can read", err, name)
	}
	// A chain is often several files joined, each with its own BOM.
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), nil
}

// invalid is final: unlike a peer that is down, trying again will not mend it.
func invalid(format string, args ...any) error {
	return job.Errorf(job.Invalid, "TLS: "+format, args...)
}
