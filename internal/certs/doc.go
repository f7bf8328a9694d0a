// Package certs is a cluster's TLS: it makes the files, loads them, and checks a peer against them.
//
// One set of files serves every member, whatever its address, because a certificate may bear
// [MemberName] in place of its host's. Only the accepting end shows a certificate; the dialling
// end proves itself with the token.
package certs
