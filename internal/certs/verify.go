package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
)

// MemberName in a certificate makes it good at any address. No public CA signs a name under .invalid.
const MemberName = "member.harrier.invalid"

func verifyChain(what string, chain []*x509.Certificate, roots *x509.CertPool) error {
	between := x509.NewCertPool()
	for _, cert := range chain[1:] {
		between.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: between})
	unfit, isUnfit := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case err == nil:
		return nil
	case isUnfit && unfit.Reason == x509.Expired:
		return invalid("%s has expired or is not valid yet: %s; check this machine's clock, "+
			"or replace the certificate and restart its daemon (`harrier init` makes a new set)", what, unfit.Detail)
	case isUnfit:
		return invalid("%s cannot serve a daemon: %v; have one issued for a TLS server", what, err)
	}
	return invalid("%s was not signed by the CA in this --tls-dir's %s: %v; use the same %[2]s throughout the cluster, "+
		"and keep any intermediate certificates in %[4]s", what, CAFile, err, CertFile)
}

func verifyName(what string, cert *x509.Certificate, host, remedy string) error {
	if cert.VerifyHostname(MemberName) == nil || cert.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return invalid("%s is for %.500q, not for %s; %s, or have one issued with %[3]s or %[5]s among its subject alternative names",
		what, cmp.Or(strings.Join(names, ", "), "no host"), host, remedy, MemberName)
}

// CheckAdvertised is an error if peers that dial host would refuse a member's certificate.
func CheckAdvertised(member *tls.Config, host string) error {
	return verifyName("this daemon's "+CertFile, member.Certificates[0].Leaf, host, "give one of its names with --advertise")
}
