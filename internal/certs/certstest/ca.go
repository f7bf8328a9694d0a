package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// CA is a root and an intermediate, which does the signing.
type CA struct {
	t            testing.TB
	root, signer *pair
}

type pair struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sign makes a self-signed certificate if by is nil.
func sign(cert *x509.Certificate, by *pair) *pair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if by == nil {
		by = &pair{cert, key}
	}
	cert.Subject = pkix.Name{CommonName: rand.Text()}
	if cert.NotAfter.IsZero() {
		cert.NotAfter = time.Now().AddDate(1, 0, 0)
	}
	return &pair{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, cert, by.cert, key.Public(), by.key)))), key}
}

// New makes a CA.
func New(t testing.TB) *CA {
	root := sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true}, nil)
	return &CA{t, root, sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true}, root)}
}

// Folder holds ca.crt, and a tls.crt and tls.key issued from the template.
func (ca *CA) Folder(template x509.Certificate) string {
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	dir, leaf := ca.t.TempDir(), sign(&template, ca.signer)
	for name, text := range map[string][]byte{
		"ca.crt":  encode("CERTIFICATE", ca.root.cert.Raw),
		"tls.crt": slices.Concat(encode("CERTIFICATE", leaf.cert.Raw), encode("CERTIFICATE", ca.signer.cert.Raw)),
		"tls.key": encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(leaf.key))),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			ca.t.Fatal(err)
		}
	}
	return dir
}
