// Package loopback gives the emulated services their ports.
package loopback

import (
	"net"
	"net/http"
)

// Serve answers on a free loopback port, which is the server's Addr, until the server is closed.
// It has no timeouts: a frozen sandbox may stop in the middle of any request.
func Serve(handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: handler}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return server, nil
}
