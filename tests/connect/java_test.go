// Package connect checks codec/connect against Kafka Connect's JsonConverter and Debezium. It reads what they
// wrote into testdata, and with WADI_TEST_JAVA it runs the converter too. capture.sh records Debezium again.
package connect

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/connect"
)

var (
	update = flag.Bool("update", false, "record "+samplesFile+" again")
	seed   = flag.Int("seed", rand.IntN(1<<30), "the seed of the values that Java reads")
)

var build = sync.OnceValues(exec.Command("mvn", "--batch-mode", "--quiet", "compile", "dependency:build-classpath").CombinedOutput)

// java returns what a main class of this folder's Maven project prints.
func java(t *testing.T, class string, input []byte) []byte {
	t.Helper()
	if os.Getenv("WADI_TEST_JAVA") == "" {
		t.Skip("needs a JDK and Maven: set WADI_TEST_JAVA=1")
	}
	log, err := build()
	if err != nil {
		t.Fatalf("build with Maven: %v\n%s", err, log)
	}
	cmd := exec.CommandContext(t.Context(), "java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", "target/classes:"+string(readFile(t, "target/classpath")), "wadi.connect."+class)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", class, err)
	}
	return output
}

func TestJavaStillWritesTheRecordedSamples(t *testing.T) {
	fresh := java(t, "Samples", nil)
	if *update {
		if err := os.WriteFile(samplesFile, fresh, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(readFile(t, samplesFile)), string(fresh)); diff != "" {
		t.Error(diff)
	}
}

// echo has Java read the values, and returns what was sent beside what Java wrote in the same format.
func echo[T any](t *testing.T, values []T) (sent, written []string) {
	t.Helper()
	c := connect.JSON[T]()
	for _, value := range values {
		sent = append(sent, string(encode(t, c, codec.Field{}, value)))
	}
	lines := strings.Split(strings.TrimSuffix(string(java(t, "Echo", []byte(strings.Join(sent, "\n")))), "\n"), "\n")
	if len(lines) != 2*len(values) {
		t.Fatalf("Java wrote %d records for %d", len(lines), len(values))
	}
	for i, line := range lines {
		reads(t, []byte(line), values[i/2])
		if i%2 == 0 {
			written = append(written, line)
		}
	}
	return sent, written
}

func draw[T any](t *testing.T, example func(...int) T) (values []T) {
	t.Logf("to repeat: -seed %d", *seed)
	for i := range 300 {
		values = append(values, example(*seed+i))
	}
	return values
}

func TestJavaReadsOursAndWeReadItBack(t *testing.T) { echo(t, draw(t, everythings.Example)) }

// Only floats and the order of a map's entries are spelled otherwise.
func TestJavaWritesTheSameBytes(t *testing.T) {
	sent, written := echo(t, draw(t, scalarSets.Example))
	if diff := cmp.Diff(sent, written); diff != "" {
		t.Error(diff)
	}
}

// That is why the codec does not write one.
func TestJavaReadsItsOwnNaNAsZero(t *testing.T) {
	written, _, _ := bytes.Cut(java(t, "Echo", sample(t, "doubles")), []byte("\n"))
	reads(t, written, []float64{1e21, math.SmallestNonzeroFloat64, 0, 0})
}
