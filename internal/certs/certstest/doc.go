// Package certstest makes TLS folders for tests, as an organisation's own CA would issue them.
package certstest
