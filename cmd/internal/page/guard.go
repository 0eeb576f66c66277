package page

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// contentPolicy lets the page load only its own files, and makes the browser refuse to turn any string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses other sites' pages. On loopback, that includes one whose name has been pointed at this machine.
func guard(loopback bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "Cross-Origin-Resource-Policy": "same-origin",
			"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		switch origin := r.Header.Get("Origin"); {
		case loopback && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback():
			http.Error(w, "This server answers only to localhost and 127.0.0.1.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host:
			http.Error(w, "This server answers only its own page.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// demandToken demands nothing if the token is empty.
func demandToken(token string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "Open the whole address that wadi dev printed. It ends in a token, which is new on each run.", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}
