package protobuf

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/apipb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/codec/registry"
	"github.com/wadi-streams/wadi/codec/registry/internal/registrytest"
	"github.com/wadi-streams/wadi/internal/fault"
)

var values, start, fails = registrytest.Values, registrytest.Start, registrytest.Fails

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

// A declared is a message and its codec.
type declared struct {
	codec.Codec[*dynamicpb.Message]
	message protoreflect.MessageDescriptor
}

// declare returns the codec of a message in a set of files, given as descriptors in text.
func declare(t *testing.T, files, name string) declared {
	var set descriptorpb.FileDescriptorSet
	if err := prototext.Unmarshal([]byte(files), &set); err != nil {
		t.Fatal(err)
	}
	set.File = append(set.File, protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto))
	message := must(must(protodesc.NewFiles(&set)).FindDescriptorByName(protoreflect.FullName(name)))
	return codecOf(message.(protoreflect.MessageDescriptor))
}

func codecOf(message protoreflect.MessageDescriptor, options ...registry.Option) declared {
	return declared{newCodec[*dynamicpb.Message](dynamicpb.NewMessageType(message), options...), message}
}

func fill(t *testing.T, c declared, text string) *dynamicpb.Message {
	message := dynamicpb.NewMessage(c.message)
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	return message
}

const fieldA = `field { name: "a" number: 1 type: TYPE_INT32 }`

// In Protobuf's encoding guide, a = 150 is 08 96 01. Confluent's header gives the
// message's path as a count and indexes, in zigzag, and shortens [0] to one zero.
func TestFraming(t *testing.T) {
	const file = `file { name: "t.proto" message_type { name: "First" ` + fieldA + ` }
		message_type { name: "Second" ` + fieldA + ` nested_type { name: "Inner" ` + fieldA + ` } } }`
	_, ctx := start(t)
	for name, want := range map[string]string{
		"First":        "00 00 00 00 01 00 08 96 01",
		"Second":       "00 00 00 00 01 02 02 08 96 01",
		"Second.Inner": "00 00 00 00 01 04 02 00 08 96 01",
	} {
		c := declare(t, file, name)
		data := must(c.Encode(ctx, values, nil, fill(t, c, "a: 150")))
		if got := fmt.Sprintf("% x", data); got != want {
			t.Errorf("%s is encoded as %s", name, got)
		}
		if got := must(c.Decode(ctx, values, data)); !proto.Equal(got, fill(t, c, "a: 150")) {
			t.Errorf("%s is decoded as %v", name, got)
		}
	}
}

func TestAnOlderReaderPassesOnNewFields(t *testing.T) {
	_, ctx := start(t)
	older := declare(t, `file { name: "t.proto" message_type { name: "M" `+fieldA+` } }`, "M")
	newer := declare(t, `file { name: "t.proto" message_type { name: "M" `+fieldA+` field { name: "b" number: 2 type: TYPE_STRING } } }`, "M")
	want := fill(t, newer, `a: 1 b: "new"`)
	read := must(older.Decode(ctx, values, must(newer.Encode(ctx, values, nil, want))))
	if got := must(newer.Decode(ctx, values, must(older.Encode(ctx, values, nil, read)))); !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestImportsBecomeReferences(t *testing.T) {
	fake, ctx := start(t)
	c := declare(t, `file { name: "shop/money.proto" message_type { name: "Money" } }
		file { name: "order.proto" dependency: ["shop/money.proto", "google/protobuf/timestamp.proto"] message_type { name: "Order" } }`, "Order")
	must(c.Encode(ctx, values, nil, fill(t, c, "")))
	order, _ := fake.GetSchema("t-value", 1)
	if want := (sr.SchemaReference{Name: "shop/money.proto", Subject: "shop/money.proto", Version: 1}); len(order.References) != 1 || order.References[0] != want {
		t.Errorf("the references are %v", order.References)
	}
	money, _ := fake.GetSchema("shop/money.proto", 1)
	var file descriptorpb.FileDescriptorProto
	if err := proto.Unmarshal(must(base64.StdEncoding.DecodeString(money.Schema.Schema)), &file); err != nil || file.GetName() != "shop/money.proto" {
		t.Errorf("the import is registered as %v, %v", &file, err)
	}
}

func TestBadBytesAreTheRecordsFault(t *testing.T) {
	fake, ctx := start(t)
	c := Codec[*apipb.Api]()
	header := string(must(c.Encode(ctx, values, nil, &apipb.Api{})))
	fake.SeedSchema("other", 1, 2, sr.Schema{Schema: `"string"`})
	for _, data := range []string{"PAYLOAD", header[:5], header[:5] + "\x7ePAYLOAD", header + "\x0a\x7fPAYLOAD", header + "\x0a\x08PAYLOAD\xff", "\x00\x00\x00\x00\x02\x00"} {
		if _, err := c.Decode(ctx, values, []byte(data)); err == nil || fault.Of(err) != fault.None || strings.Contains(err.Error(), "PAYLOAD") {
			t.Errorf("%q: class %d, %v", data, fault.Of(err), err)
		}
	}
}

func BenchmarkProtobuf(b *testing.B) {
	_, ctx := start(b)
	c, value := Codec[*apipb.Api](), &apipb.Api{Name: strings.Repeat("x", 80), Syntax: 1}
	data := must(c.Encode(ctx, values, nil, value))
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			data = must(c.Encode(ctx, values, data[:0], value))
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(c.Decode(ctx, values, data))
		}
	})
}
