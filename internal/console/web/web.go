// Package web serves the console: a page from the binary, and a JSON proxy from that
// page to the admin service. Only loopback and the holder of its token are served.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"chorus/messages"
)

//go:embed page
var page embed.FS

// A Server is a console that has its port and its token.
type Server struct {
	listener net.Listener
	address  netip.AddrPort
	token    string
}

// Listen takes a port on loopback, and refuses any other address.
func Listen(hostAndPort string) (*Server, error) {
	if port, isLocalhost := strings.CutPrefix(strings.ToLower(hostAndPort), "localhost:"); isLocalhost {
		hostAndPort = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(hostAndPort)
	if err != nil || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("cannot listen on %q: give a loopback address and a port, such as 127.0.0.1:8080, and reach it from elsewhere with ssh -L", hostAndPort)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port, or 0 for any free one", err)
	}
	return &Server{listener: listener, address: listener.Addr().(*net.TCPAddr).AddrPort(), token: rand.Text()}, nil
}

// Link opens the page. The token is in the fragment, which a browser sends to nobody.
func (s *Server) Link() string { return "http://" + s.address.String() + "/#" + s.token }

// Close frees the port.
func (s *Server) Close() { _ = s.listener.Close() } // Serve may have done so

// Serve answers until ctx is done.
func (s *Server) Serve(ctx context.Context, caller messages.AdminCaller) error {
	server := &http.Server{Handler: s.handler(caller), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler(caller messages.AdminCaller) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/index.html") })
	routes.Handle("GET /page/{file}", http.FileServerFS(page))
	routes.Handle("/api/", s.needToken(newProxy(caller)))
	return s.ownOriginOnly(routes)
}
