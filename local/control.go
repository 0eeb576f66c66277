package local

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"time"

	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/control/remote"
	"github.com/wadi-streams/wadi/local/internal/lambdahost"
	"github.com/wadi-streams/wadi/local/internal/loopback"
)

// Announce lets the wadi command find the app, as it finds wadi dev. Only this user can.
func Announce() Option { return func(o *options) { o.announce = true } }

// Control returns the way to the app's reader and operator functions, which the wadi command and queries use.
func (r *Runner) Control() *remote.Client { return r.address.Client() }

// startControl puts those two functions, and the worker, behind one address that demands a token.
// They meet no injected fault, and are neither observed nor billed.
func (r *Runner) startControl(function Function) error {
	routes := http.NewServeMux()
	route := func(host *lambdahost.Host) {
		routes.Handle("/2015-03-31/functions/"+host.Name()+"/", host)
	}
	route(r.Lambda)
	r.control = map[control.Role]*lambdahost.Host{}
	for _, role := range []control.Role{control.Reader, control.Operator} {
		host, err := lambdahost.New(lambdahost.Config{
			Launcher: function.launcher(r, role), Name: control.FunctionName(r.function.App, role),
			MemoryMB: int(r.function.MemoryMB), IdleTimeout: 10 * time.Minute,
		})
		if err != nil {
			return fmt.Errorf("start the %s function: %w", role, err)
		}
		r.control[role], r.closers = host, append(r.closers, host.Close)
		route(host)
	}

	token := rand.Text()
	server, err := loopback.Serve(demandToken(token, routes))
	if err != nil {
		return fmt.Errorf("listen for the wadi command: %w", err)
	}
	r.address = remote.Local{App: r.function.App, URL: "http://" + server.Addr, Token: token}
	r.closers = append(r.closers, server.Close)
	if !r.options.announce {
		return nil
	}
	withdraw, err := r.address.Announce()
	if err == nil {
		r.closers = append(r.closers, withdraw)
	}
	return err
}

func demandToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Amz-Security-Token")), []byte(token)) != 1 {
			http.Error(w, `{"message": "The request lacks this app's token."}`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
