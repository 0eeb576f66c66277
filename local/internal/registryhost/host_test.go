package registryhost

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func open(t *testing.T, file string) *sr.Client {
	t.Helper()
	host, err := Open(file)
	if err != nil {
		t.Fatal(err)
	}
	client, err := sr.NewClient(sr.HTTPClient(&http.Client{Transport: InProcess{host}}))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestLevelsAndIDsOutliveTheHost(t *testing.T) {
	file := filepath.Join(t.TempDir(), "data", "registry.json")
	for _, step := range []struct {
		level  sr.CompatibilityLevel
		schema string
		id     int // 0 if it is refused
	}{
		{0, `"long"`, 1},
		{0, `"int"`, 0},
		{0, `"double"`, 2},
		{0, `"long"`, 1},
		{sr.CompatFull, `"float"`, 0},
		{sr.CompatForwardTransitive, `"float"`, 0},
		{sr.CompatForward, `"float"`, 3},
		{0, `"int"`, 4},
		{sr.CompatNone, `"string"`, 5},
	} {
		client := open(t, file)
		if step.level != 0 {
			client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: step.level}, "s")
		}
		if id, err := client.RegisterSchema(t.Context(), "s", sr.Schema{Schema: step.schema}, -1, -1); id != step.id {
			t.Fatalf("%+v: got id %d, %v", step, id, err)
		}
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "registry.json")
	if err := os.WriteFile(file, []byte("[{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(file); err == nil {
		t.Error("it was opened")
	}
}
