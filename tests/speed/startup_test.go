package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// BenchmarkStartUp reports the CPU that an example's process has used when it first calls the Runtime API.
func BenchmarkStartUp(b *testing.B) {
	const starts = 20
	path, called := build(b, "examples/fraud"), make(chan struct{}, 1)
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		called <- struct{}{}
		<-r.Context().Done()
	}))
	defer api.Close()
	var cpu time.Duration
	for range starts * b.N {
		dir := b.TempDir()
		cmd := exec.Command(path)
		cmd.Env = []string{
			"AWS_LAMBDA_RUNTIME_API=" + api.Listener.Addr().String(), "TMPDIR=" + dir, "AWS_REGION=us-east-1",
			"AWS_ACCESS_KEY_ID=local", "AWS_SECRET_ACCESS_KEY=local", "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + api.URL,
			"WADI_APP_ID=fraud", "WADI_BROKERS=127.0.0.1:1", "WADI_BUCKET=none",
		}
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		select {
		case <-called:
		case <-time.After(*patience):
			b.Error("the function never called")
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It was killed.
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		if len(must(os.ReadDir(dir))(b)) == 0 {
			b.Fatal("the function did not get as far as preparing its state folder")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu.Seconds()*1000/float64(starts*b.N), "cpu-ms")
}

func TestTheFunctionLinksNoToolsOrEmulators(t *testing.T) {
	const module = "github.com/wadi-streams/wadi/"
	linked := string(must(exec.Command("go", "list", "-deps", ".").Output())(t))
	for _, wanted := range []string{"function", "streams", "codec/registry/avro"} {
		if !strings.Contains(linked, module+wanted+"\n") {
			t.Fatalf("the list of packages lacks %s", wanted)
		}
	}
	for _, unwanted := range []string{
		module + "local", module + "cmd", module + "infra", module + "coordinator",
		"aws-cdk", "jsii", "kfake", "srfake", "gofakes3", "spf13/cobra", "service/lambda", "\ntesting\n",
	} {
		if strings.Contains(linked, unwanted) {
			t.Errorf("the function links %s", strings.TrimSpace(unwanted))
		}
	}
}

func TestAnAppLinksOnlyTheFormatsThatItImports(t *testing.T) {
	const module = "github.com/wadi-streams/wadi/"
	libraries := map[string]string{"avro": "twmb/avro", "protobuf": "protocompile", "jsonschema": "santhosh-tekuri", "glue": "service/glue"}
	for _, imported := range []string{"function", "local", "codec/registry", "codec/registry/avro", "codec/registry/protobuf", "codec/registry/jsonschema", "codec/registry/glue"} {
		linked := string(must(exec.Command("go", "list", "-deps", module+imported).Output())(t))
		for format, library := range libraries {
			// The embedded registries check Avro schemas.
			want := imported == "codec/registry/"+format || (imported == "local" && format == "avro")
			if got := strings.Contains(linked, library); got != want {
				t.Errorf("whether %s links %s is %v", imported, library, got)
			}
		}
	}
}
