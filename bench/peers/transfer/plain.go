package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// sink says with one byte that it has written a copy. Both ends leave the copying to the kernel, by sendfile and splice.
func sink(addr, dir string) error {
	listener, err := net.Listen("tcp", addr)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			err = errors.Join(receive(conn, filepath.Join(dir, "copy")), conn.Close())
		}
	}
	return err
}

func receive(conn net.Conn, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(conn)
	if err = errors.Join(err, file.Close()); err == nil {
		_, err = conn.Write([]byte{0})
	}
	return err
}

func plainCopies(path string, addrs []string) error {
	var copies errgroup.Group
	for _, addr := range addrs {
		copies.Go(func() error { return plainCopy(addr, path) })
	}
	return copies.Wait()
}

func plainCopy(addr, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	tcp := conn.(*net.TCPConn)
	if _, err = tcp.ReadFrom(file); err == nil {
		err = tcp.CloseWrite()
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	return err
}
