package formats

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	library "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry/avro"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
)

// A pair is two schemas, and what Java makes of values that it draws for the writer's.
type pair struct {
	Writer, Reader string
	Seed           int32
	Values         int
	Outcomes       []outcome
}

// An outcome is one value. Same is Written with its maps sorted. Read is nil if it must be refused.
type outcome struct {
	Written, Same, Read []byte
	Verdict             string
}

// noAnswer is the verdict if Java's resolver crashes.
const noAnswer = "no answer"

func TestRecordedResolutions(t *testing.T) {
	verdicts := comparePairs(t, readRecorded[[]pair]("resolutions"))
	delete(verdicts, noAnswer)
	if len(verdicts) != 7 {
		t.Errorf("the recorded cases lack a kind of verdict: %v", verdicts)
	}
}

func TestFreshResolutions(t *testing.T) {
	needJava(t)
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d", *seed)
	pairs := make([]pair, *fresh)
	for i := range pairs {
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		pairs[i].Writer, pairs[i].Reader = drawPair(random)
		pairs[i].Seed, pairs[i].Values = random.Int32(), 6
	}
	for i, outcomes := range askJava[[]outcome](t, "resolve", pairs) {
		pairs[i].Outcomes = outcomes
	}
	record("resolutions", pairs)
	comparePairs(t, pairs)
}

func comparePairs(t *testing.T, pairs []pair) (verdicts map[string]int) {
	fake := srfake.New()
	defer fake.Close()
	ctx := registry.With(t.Context(), must(registry.New(settings.Registry{URL: fake.URL()}, aws.Config{}, nil)))
	verdicts, failures := map[string]int{}, 0
	for i, p := range pairs {
		fake.Reset()
		fake.SeedSchema("s", 1, i, sr.Schema{Schema: p.Writer})
		writer, reader := untyped(p.Writer), untyped(p.Reader)
		for _, o := range p.Outcomes {
			verdicts[o.Verdict]++
			data := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(i)), o.Written...)
			wrong := compare(ctx, writer, data, o.Same, "with the writer's schema")
			if o.Verdict != noAnswer {
				wrong += compare(ctx, reader, data, o.Read, o.Verdict)
			}
			if wrong != "" {
				t.Errorf("pair %d\nwriter %s\nreader %s\nwritten %x%s", i, p.Writer, p.Reader, o.Written, wrong)
				failures++
				break
			}
		}
		if failures == 5 {
			t.FailNow()
		}
	}
	t.Logf("%d pairs of schemas; their values were %v", len(pairs), verdicts)
	return verdicts
}

// compare passes data through a codec, and says what is wrong with what comes out.
func compare(ctx context.Context, c codec.Codec[any], data, want []byte, verdict string) string {
	field := codec.Field{Topic: "t-changelog", Bare: true}
	var got []byte
	value, err := c.Decode(ctx, field, data)
	if err == nil {
		got, err = c.Encode(ctx, field, nil, value)
	} else if want == nil && fault.Of(err) == fault.None {
		return ""
	}
	if err == nil && want != nil && bytes.Equal(got, want) {
		return ""
	}
	return fmt.Sprintf("\n%s: want %x, got %x, %v", verdict, want, got, err)
}

// untyped returns a codec of plain Go values. Only the branches that those cannot tell apart are given types.
func untyped(text string) codec.Codec[any] {
	var options []registry.Option
	for i, branch := range alikeBranches(must(library.Parse(text)).Root(), map[string]*library.SchemaNode{}, map[string]bool{}) {
		options = append(options, branchTypes[i][branch.kind](branch.name))
	}
	return avro.Codec[any](text, options...)
}

type branch struct{ kind, name string }

func alikeBranches(s *library.SchemaNode, named map[string]*library.SchemaNode, listed map[string]bool) (alike []branch) {
	if s == nil {
		return nil
	}
	if s.Name != "" {
		named[s.Namespace+"."+s.Name] = s
	}
	alike = append(alikeBranches(s.Items, named, listed), alikeBranches(s.Values, named, listed)...)
	for _, f := range s.Fields {
		alike = append(alike, alikeBranches(&f.Type, named, listed)...)
	}
	isOptional := len(s.Branches) == 2 && (s.Branches[0].Type == "null" || s.Branches[1].Type == "null")
	for _, b := range s.Branches {
		alike = append(alike, alikeBranches(&b, named, listed)...)
		defined := cmp.Or(named[b.Type], &b)
		name := cmp.Or(defined.Name, defined.Type)
		if !isOptional && !listed[name] && (defined.Type == "enum" || defined.Type == "fixed" || defined.LogicalType != "") {
			listed[name], alike = true, append(alike, branch{defined.Type, name})
		}
	}
	return alike
}

// N only makes each of these many types.
type (
	symbol[N any] string
	blob[N any]   []byte
)

type branchMakers map[string]func(name string) registry.Option

func makers[N any]() branchMakers {
	return branchMakers{"enum": avro.Branch[symbol[N]], "fixed": avro.Branch[blob[N]], "bytes": avro.Branch[blob[N]], "int": avro.Branch[int32], "long": avro.Branch[int64]}
}

func four[N any]() []branchMakers {
	return []branchMakers{makers[[1]N](), makers[[2]N](), makers[[3]N](), makers[[4]N]()}
}

var branchTypes = slices.Concat(four[int8](), four[int16](), four[int32](), four[int64](), four[uint8](), four[uint16](), four[uint32](), four[uint64]())
