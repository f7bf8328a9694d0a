package daemon

import (
	"crypto/tls"
	"testing"
)

func TestOnlyTLSOrInsecureOpensMoreThanLoopback(t *testing.T) {
	for addr, loopback := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "[2001:db8::1]:1": false,
	} {
		for name, cfg := range map[string]Config{"neither": {}, "TLS": {TLS: new(tls.Config)}, "insecure": {Insecure: true}} {
			_, err := cfg.resolve("listen", addr)
			if allowed := loopback || name != "neither"; (err == nil) != allowed {
				t.Errorf("%s with %s: %v", addr, name, err)
			}
		}
	}
}
