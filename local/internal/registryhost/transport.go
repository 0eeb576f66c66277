package registryhost

import (
	"net/http"
	"net/http/httptest"
)

// InProcess lets a client reach a handler with no network.
type InProcess struct{ http.Handler }

// RoundTrip implements [http.RoundTripper].
func (p InProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		request = request.Clone(request.Context())
		request.Body = http.NoBody
	}
	defer request.Body.Close()
	answer := httptest.NewRecorder()
	p.ServeHTTP(answer, request)
	return answer.Result(), nil
}
