package protobuf

import (
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/glue"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/internal/fault"
)

const preamble = `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";`

func compile(t *testing.T, text string) protoreflect.FileDescriptor {
	files := protocompile.SourceAccessorFromMap(map[string]string{"t.proto": text, "money.proto": `syntax = "proto3"; message Money {}`})
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: files})}
	return must(compiler.Compile(t.Context(), "t.proto"))[0]
}

func TestAnotherMessageIsABadRecord(t *testing.T) {
	const order, refund = `message Order { int32 a = 1; map<string, int32> m = 2; message Line { int32 a = 1; } }`, `message Refund { int32 a = 1; }`
	fake, ctx := start(t)
	for id, text := range []string{
		1: preamble + refund + order,
		2: `syntax = "proto3"; package bank;` + order,
		// This is how Confluent words a map that it was given as a descriptor.
		3: preamble + `message Order { repeated .shop.Order.MEntry m = 2; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } message Line { int32 a = 1; } }`,
		4: "not Protobuf",
	}[1:] {
		fake.SeedSchema("s", id+1, id+1, sr.Schema{Type: sr.TypeProtobuf, Schema: text})
	}
	fake.SeedSchema("t-value", 1, 5, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import public "s.proto";`, References: []sr.SchemaReference{{Name: "s.proto", Subject: "s", Version: 1}}})
	own := compile(t, preamble+order).Messages().Get(0)
	orders, lines := codecOf(own), codecOf(own.Messages().ByName("Line"))
	for _, c := range []struct {
		reader          declared
		header, refusal string
	}{
		{orders, "01 02 02", ""},
		{orders, "01 00", "holds a shop.Refund and not a shop.Order"},
		{orders, "01 02 04", "does not have"},
		{orders, "01 02 01", "does not have"},
		{lines, "01 04 02 00", ""},
		{lines, "03 04 00 02", ""},
		{orders, "02 00", "registry.Aliases"},
		{codecOf(own, registry.Aliases("bank.Order")), "02 00", ""},
		{orders, "04 00", "syntax error"},
		{orders, "05 02 02", ""},
	} {
		got, err := c.reader.Decode(ctx, values, registrytest.Unhex("00 000000"+c.header+"08 07"))
		if c.refusal != "" {
			fails(t, err, fault.None, c.refusal)
		} else if err != nil || !proto.Equal(got, fill(t, c.reader, "a: 7")) {
			t.Errorf("%s: got %v, %v", c.header, got, err)
		}
	}
}

func TestAFieldOfAnotherTypeKeepsItsValueOrIsRefused(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ writer, value, reader, want string }{
		{"int32 a = 1;", "a: -7", "int64 a = 1;", "a: -7"},
		{"int64 a = 1;", "a: 7", "int32 a = 1;", "a: 7"},
		{"int64 a = 1;", "a: 4294967303", "int32 a = 1;", refused},
		{"int32 a = 1;", "a: -7", "uint32 a = 1;", refused},
		{"int32 a = 1;", "a: 8", "sint32 a = 1;", refused},
		{"int32 a = 1;", "a: 2", "bool a = 1;", refused},
		{"fixed32 a = 1;", "a: 7", "sfixed32 a = 1;", "a: 7"},
		{"fixed64 a = 1;", "a: 7", "double a = 1;", refused},
		{"int32 a = 1; int32 b = 2;", "a: 7", "string a = 1; int32 b = 2;", refused},
		{"int32 a = 1; int32 b = 2;", "b: 7", "string a = 1; int32 b = 2;", "b: 7"},
		{"string a = 1;", `a: "x"`, "bytes renamed = 1;", `renamed: "x"`},
		{"int32 a = 1;", "a: 7", "repeated int64 a = 1;", "a: [7]"},
		{"repeated int32 a = 1;", "a: [7, 8]", "int32 a = 1;", refused},
		{"repeated int64 a = 1;", "a: [7, 4294967303]", "repeated int32 a = 1;", refused},
		{"E a = 1; enum E { X = 0; Y = 1; }", "a: Y", "int32 a = 1;", "a: 1"},
		{"E a = 1; enum E { X = 0; Y = 1; }", "a: Y", "F a = 1; enum F { P = 0; Q = 1; }", refused},
		{"google.protobuf.Timestamp a = 1;", "a { seconds: 7 }", "google.protobuf.Timestamp a = 1;", "a { seconds: 7 }"},
		{"google.protobuf.Timestamp a = 1;", "a { seconds: 7 }", "google.protobuf.Duration a = 1;", refused},
		{"M m = 1; int64 a = 2;", "m { m { a: 7 } }", "M m = 1; int32 a = 2;", "m { m { a: 7 } }"},
		{"M m = 1; int64 a = 2;", "m { m { a: 4294967303 } }", "M m = 1; int32 a = 2;", refused},
		{"map<string, int32> a = 1;", `a { key: "k" value: 7 }`, "map<string, int64> b = 1;", `b { key: "k" value: 7 }`},
		{"map<string, int32> a = 1;", `a { key: "PAYLOAD" value: 8 }`, "map<string, sint32> a = 1;", refused},
		{"int32 a = 1; int32 b = 2;", "a: 7", "oneof o { int32 a = 1; int32 b = 2; }", "a: 7"},
		{"int32 a = 1; int32 b = 2;", "a: 7 b: 8", "oneof o { int32 a = 1; int32 b = 2; }", refused},
	} {
		fake, ctx := start(t)
		text := func(fields string) string { return preamble + "message M { " + fields + " }" }
		fake.SeedSchema("s", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: text(c.writer)})
		writer, reader := codecOf(compile(t, text(c.writer)).Messages().Get(0)), codecOf(compile(t, text(c.reader)).Messages().Get(0))
		value := fill(t, writer, c.value)
		// One writer's schema is text, and the other a descriptor.
		for _, data := range [][]byte{append(registrytest.Unhex("00 00000001 00"), must(proto.Marshal(value))...), must(writer.Encode(ctx, values, nil, value))} {
			got, err := reader.Decode(ctx, values, data)
			if c.want == refused {
				fails(t, err, fault.None, "shop.M.")
			} else if err != nil || !proto.Equal(got, fill(t, reader, c.want)) {
				t.Errorf("%+v: got %v, %v", c, got, err)
			}
		}
	}
}

func TestTheTextForGlueDeclaresTheSameFile(t *testing.T) {
	for _, text := range []string{
		preamble + `option java_package = "com.shop"; option java_outer_classname = "Shop"; option java_multiple_files = true;
			message M { optional int32 a = 1; oneof o { E b = 2; N c = 3; } map<string, google.protobuf.Timestamp> d = 4; repeated bytes e = 5; message N {} }
			enum E { option allow_alias = true; X = 0; Y = 0; Z = -1; }`,
		`syntax = "proto2"; message M { required string a = 1 [default = "\"100%\n"]; optional bytes b = 2 [default = "\001"]; optional double c = 3 [default = inf]; oneof o { int32 d = 4; } }`,
	} {
		file := compile(t, text)
		got, want := protodesc.ToFileDescriptorProto(compile(t, must(sourceOf(file)))), protodesc.ToFileDescriptorProto(file)
		if !proto.Equal(got, want) {
			t.Errorf("got %s\nwant %s", prototext.Format(got), prototext.Format(want))
		}
	}
}

func TestWhatGlueCannotHoldHalts(t *testing.T) {
	for text, want := range map[string]string{
		`syntax = "proto3"; import "money.proto"; message M { Money m = 1; }`: "no references",
		`syntax = "proto2"; message M { optional group G = 1 {} }`:            "no groups",
		`edition = "2023"; message M {}`:                                      "no editions",
	} {
		message := compile(t, text).Messages().Get(0)
		_, err := codecOf(message, glue.Registry()).Encode(t.Context(), values, nil, dynamicpb.NewMessage(message))
		fails(t, err, fault.Halt, want)
	}
}
