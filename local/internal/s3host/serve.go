package s3host

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"

	"github.com/wadi-streams/wadi/internal/async"
)

const (
	chunkBytes = 64 << 10 // the turn that one transfer takes on a link
	// linkSlack is how far a link may catch up, so that oversleeping costs no bandwidth.
	linkSlack = 5 * time.Millisecond
)

func (h *Host) serve(w http.ResponseWriter, r *http.Request) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	request := classify(r)
	fault := h.admit(request)
	out := &download{ResponseWriter: w, carry: func(n int) { h.carry(r, n, &h.usage.BytesDown) }}

	// Take the whole upload first, so that a slow sender holds no lock of the backend.
	var upload bytes.Buffer
	for {
		n, err := io.CopyN(&upload, r.Body, chunkBytes)
		h.carry(r, int(n), &h.usage.BytesUp)
		if err == io.EOF { //nolint:errorlint // CopyN returns it bare
			break
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	r.Body = io.NopCloser(&upload)
	pause(r.Context(), h.cfg.Latency+fault.Stall)

	switch fault.Failure {
	case NoFailure:
		h.s3.ServeHTTP(out, r)
	case SlowDown:
		refuse(out, http.StatusServiceUnavailable, "SlowDown")
	case InternalError:
		refuse(out, http.StatusInternalServerError, "InternalError")
	case AppliedButFailed:
		h.s3.ServeHTTP(&httptest.ResponseRecorder{}, r)
		refuse(out, http.StatusInternalServerError, "InternalError")
	case CutBody:
		if request.Kind == Get {
			out.cutHalfway = true
			h.s3.ServeHTTP(out, r)
		}
		panic(http.ErrAbortHandler)
	}
}

func (h *Host) admit(request Request) Fault {
	h.mu.Lock()
	h.usage.Requests[request.Kind]++
	h.mu.Unlock()
	h.deciding.Lock()
	defer h.deciding.Unlock()
	return h.cfg.Faults(request)
}

// carry adds n bytes to total, and waits until r's link has had time for them.
func (h *Host) carry(r *http.Request, n int, total *int64) {
	var free time.Time
	h.mu.Lock()
	*total += int64(n)
	if h.cfg.Bandwidth > 0 && n > 0 {
		key := accessKey(r)
		free = h.links[key]
		if earliest := time.Now().Add(-linkSlack); free.Before(earliest) {
			free = earliest
		}
		free = free.Add(time.Duration(n) * time.Second / time.Duration(h.cfg.Bandwidth))
		h.links[key] = free
	}
	h.mu.Unlock()
	pause(r.Context(), time.Until(free))
}

// pause waits for d, and abandons the request if its caller does.
func pause(ctx context.Context, d time.Duration) {
	if d > 0 && !async.Sleep(ctx, d) {
		panic(http.ErrAbortHandler)
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Injected fault.</Message></Error>", code)
}

// download meters a response's body.
type download struct {
	http.ResponseWriter
	carry      func(n int)
	cutHalfway bool
	sent       int
}

func (d *download) Write(b []byte) (int, error) {
	if d.cutHalfway {
		size, _ := strconv.Atoi(d.Header().Get("Content-Length")) // with none, cut at once
		if left := size/2 - d.sent; left < len(b) {
			_, _ = d.send(b[:left])
			_ = http.NewResponseController(d.ResponseWriter).Flush()
			panic(http.ErrAbortHandler)
		}
	}
	return d.send(b)
}

func (d *download) send(b []byte) (int, error) {
	before := d.sent
	for chunk := range slices.Chunk(b, chunkBytes) {
		d.carry(len(chunk))
		n, err := d.ResponseWriter.Write(chunk)
		d.sent += n
		if err != nil {
			return d.sent - before, err
		}
	}
	return len(b), nil
}
