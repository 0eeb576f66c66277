package secret_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/local"
	"github.com/wadi-streams/wadi/secret"
)

const (
	arn      = "arn:aws:secretsmanager:us-east-1:123456789012:secret:billing"
	endpoint = "AWS_ENDPOINT_URL_SECRETS_MANAGER"
)

// rotates checks that no invoice is skipped when the billing service changes its password after each one.
func rotates(t *testing.T, store func(login string), start func(url string) local.Harness) {
	var mu sync.Mutex
	var charged []string
	refusals := 0
	rotate := func() { store(fmt.Sprintf(`{"username": "u", "password": "%d"}`, len(charged))) }
	rotate()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if _, password, _ := r.BasicAuth(); password != fmt.Sprint(len(charged)) {
			refusals++
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		charged = append(charged, r.URL.Path)
		rotate()
	}))
	defer service.Close()
	run := start(service.URL)
	for _, key := range []string{"a", "b"} {
		local.Send(run, invoices, key, 1)
		local.Read(run, invoices)
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(charged, []string{"/a", "/b"}) || refusals != 1 {
		t.Errorf("charged %v, with %d refusals", charged, refusals)
	}
}

func inFile(t *testing.T) (place string, store func(string)) {
	path := filepath.Join(t.TempDir(), "secret")
	return "file:" + path, func(content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Error(err)
		}
	}
}

func TestRotationUnderDrive(t *testing.T) {
	place, store := inFile(t)
	t.Setenv("BILLING_LOGIN", place)
	rotates(t, store, func(url string) local.Harness { return local.Drive(t, charging(url)) })
}

func TestRotationUnderStart(t *testing.T) {
	t.Parallel()
	place, store := inFile(t)
	rotates(t, store, func(url string) local.Harness {
		return local.Start(t, charging(url), local.Env("BILLING_LOGIN="+place))
	})
}

func TestRotationInSecretsManager(t *testing.T) {
	t.Parallel()
	var stored atomic.Value
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"SecretString": stored.Load()}) // The client may have gone.
	}))
	defer vault.Close()
	rotates(t, func(login string) { stored.Store(login) }, func(url string) local.Harness {
		return local.Start(t, charging(url), local.Env("BILLING_LOGIN="+arn, endpoint+"="+vault.URL))
	})
}

func TestNoFailureIsTheRecordsOrQuotesTheSecret(t *testing.T) {
	place, store := inFile(t)
	store(`{"password": hunter2}`)
	t.Setenv(endpoint, "")
	for _, c := range []struct {
		place, want string
		class       fault.Class
	}{
		{"", "set BILLING_LOGIN to the ARN", fault.Halt},
		{"hunter2", "set BILLING_LOGIN to the ARN", fault.Halt},
		{arn, "a local run does not call AWS", fault.Halt},
		{place + "-missing", "no such file", fault.Outage},
		{place, "must be JSON that fits secret_test.Login", fault.Outage},
	} {
		t.Setenv("BILLING_LOGIN", c.place)
		_, err := billing.Get(t.Context())
		if fault.Of(err) != c.class || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", c.place, err, c.want)
		}
	}
	if got, err := secret.Text("BILLING_LOGIN").Get(t.Context()); got != `{"password": hunter2}` {
		t.Errorf("the same secret as text is %q, %v", got, err)
	}
}
