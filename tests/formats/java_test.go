package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"testing"

	"github.com/wadi-streams/wadi/tests/peer"
)

var (
	fresh  = flag.Int("cases", 0, "how many fresh pairs of schemas to put to Java (needs a JDK and Maven)")
	seed   = flag.Uint64("seed", 0, "the seed of the fresh cases, or 0 for a random one")
	update = flag.Bool("update", false, "record the fresh cases and their answers")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func needJava(t *testing.T) {
	if *fresh == 0 {
		t.Skip("needs Java: run make test-formats")
	}
}

// askJava returns the answer to each question.
func askJava[A, Q any](t *testing.T, kind string, questions []Q) []A {
	classpath, err := peer.Build(t.Context(), ".")
	if err != nil {
		t.Fatal(err)
	}
	var input, complaints bytes.Buffer
	for _, question := range questions {
		input.Write(must(json.Marshal(question)))
	}
	cmd := exec.CommandContext(t.Context(), "java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath, "wadi.formats.Main", kind)
	cmd.Env = []string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:1"}
	cmd.Stdin, cmd.Stderr = &input, &complaints
	output, err := cmd.Output()
	var answers []A
	for line := range bytes.Lines(output) {
		answers = append(answers, decoded[A](line))
	}
	if err != nil || len(answers) != len(questions) {
		t.Fatalf("Java stopped at %+v: %v\n%s", questions[min(len(answers), len(questions)-1)], err, &complaints)
	}
	return answers
}

func decoded[T any](data []byte) (value T) {
	must(0, json.Unmarshal(data, &value))
	return value
}

func readRecorded[T any](name string) (value T) {
	file := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/" + name + ".json.gz")))))
	must(0, json.NewDecoder(file).Decode(&value))
	return value
}

func record[T any](name string, value T) {
	if !*update {
		return
	}
	var packed bytes.Buffer
	file := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	must(0, json.NewEncoder(file).Encode(value))
	must(0, file.Close())
	must(0, os.WriteFile("testdata/"+name+".json.gz", packed.Bytes(), 0o600))
}
