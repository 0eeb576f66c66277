// Package glue makes the codecs in the packages avro, protobuf and jsonschema use AWS Glue Schema
// Registry and its framing. WADI_GLUE_REGISTRY names the registry, in the function's account and Region.
package glue

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/registry"
	"github.com/wadi-streams/wadi/internal/settings"
)

// Registry makes a codec use Glue. It reads records whether or not they are compressed.
func Registry() registry.Option { return func(o *registry.Options) { o.Dialect = dialect{} } }

// Compressed is [Registry], and also compresses the values that the codec writes, with zlib. Keys stay uncompressed.
func Compressed() registry.Option {
	return func(o *registry.Options) { o.Dialect, o.Compress = dialect{}, compress }
}

// A record starts with the framing's version, its compression and the schema version's UUID.
// What follows may be compressed: the index of a Protobuf message, and the payload.
const (
	headerSize               = 18
	uncompressed, compressed = 0, 5
)

type dialect struct{}

// Subject names a value's schema after its topic, as Glue's serializers do. A key's is named after
// its text: Glue's ids differ from name to name, and an equal key needs equal bytes in every topic.
func (dialect) Subject(field codec.Field, own *registry.Schema) string {
	if field.IsKey {
		return fmt.Sprintf("%s%.8x", settings.GlueKeyPrefix, sha256.Sum256([]byte(own.Text)))
	}
	return field.Topic
}

func (dialect) WrongRegistry() string {
	return "deploy in the account and Region of the topic's producers, set WADI_GLUE_REGISTRY to their registry, and give the codec their schema's name with registry.Subject"
}

func prefix(version [16]byte, own *registry.Schema) []byte {
	buf := append([]byte{registry.GlueMagic, uncompressed}, version[:]...)
	for _, index := range own.Message {
		buf = binary.AppendUvarint(buf, uint64(index))
	}
	return buf
}

func (dialect) Split(_ codec.Field, data []byte, indexed bool) (frame registry.Frame, err error) {
	if len(data) < headerSize || data[0] != registry.GlueMagic || [16]byte(data[2:]) == [16]byte{} {
		return frame, fmt.Errorf("%w: the codec expects AWS Glue's", registry.ErrNotFramed)
	}
	frame.ID.UUID, frame.Prefix, frame.Payload = [16]byte(data[2:]), data[:headerSize], data[headerSize:]
	switch data[1] {
	case uncompressed:
	case compressed:
		frame.Payload, err = inflate(frame.Payload)
	default:
		err = errors.New("its header names a compression that AWS Glue does not have")
	}
	if err != nil || !indexed {
		return frame, err
	}
	index, size := binary.Uvarint(frame.Payload)
	if size <= 0 || index > math.MaxInt32 {
		return frame, errors.New("it lacks the index of its Protobuf message")
	}
	frame.ID.Message, frame.Payload = string(frame.Payload[:size]), frame.Payload[size:]
	return frame, nil
}
