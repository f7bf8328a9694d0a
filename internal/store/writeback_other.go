//go:build !linux

package store

func startWriteback(uintptr, int64, int64) {}
