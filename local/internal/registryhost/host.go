// Package registryhost holds the embedded schema registries. For Confluent's API, that is franz-go's fake,
// with the two things that it lacks, a compatibility check and storage. For AWS Glue's, it is [Glue].
package registryhost

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const maxBodyBytes = 1 << 20

// A Host serves the registry's API, over HTTP or within the process.
type Host struct {
	// Fake holds the schemas. What is done to it directly is neither checked nor stored.
	Fake *srfake.Registry

	// mu makes changes happen in the journal's order.
	mu      sync.Mutex
	journal *journal
}

// Open returns a host that keeps its schemas in the given file, or with "" in memory.
func Open(file string) (*Host, error) {
	h := &Host{Fake: srfake.NewRegistry(), journal: &journal{file: file}}
	return h, h.journal.replay(func(c change) { h.apply(c) })
}

func (h *Host) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	subject, registers := strings.CutSuffix(strings.TrimPrefix(request.URL.Path, "/subjects/"), "/versions")
	registers = registers && request.Method == http.MethodPost && strings.HasPrefix(request.URL.Path, "/subjects/")
	if !registers && request.Method != http.MethodPut && request.Method != http.MethodDelete {
		// No answer may tell of a change that is not yet in the journal.
		h.mu.Lock()
		defer h.mu.Unlock()
		h.Fake.Handler().ServeHTTP(w, request)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if registers {
		if err := h.checkCompatible(request.Context(), subject, body); err != nil {
			refuse(w, http.StatusConflict, err)
			return
		}
	}
	c := change{request.Method, request.URL.RequestURI(), string(body)}
	answer := h.apply(c)
	if answer.Code == http.StatusOK {
		if err := h.journal.add(c); err != nil {
			refuse(w, http.StatusInternalServerError, err)
			return
		}
	}
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // The client may have gone.
}

func (h *Host) apply(c change) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	request, err := http.NewRequest(c.Method, c.URI, strings.NewReader(c.Body))
	if err != nil {
		refuse(answer, http.StatusBadRequest, err)
		return answer
	}
	h.Fake.Handler().ServeHTTP(answer, request)
	return answer
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(sr.ResponseError{ErrorCode: status, Message: err.Error()}) // The client may have gone.
}
