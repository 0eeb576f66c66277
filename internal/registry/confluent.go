package registry

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// confluent is the dialect of Confluent's registry, and of those that copy its API.
type confluent struct{}

var header sr.ConfluentHeader

// maxMessageDepth is how deep a Protobuf message may be declared within others.
const maxMessageDepth = 32

// idHeader is the record header in which Confluent's serializers can put the schema's id.
func idHeader(field codec.Field) string {
	if field.IsKey {
		return codec.KeySchemaHeader
	}
	return codec.ValueSchemaHeader
}

func (confluent) Subject(field codec.Field, _ *Schema) string {
	if field.IsKey {
		return field.Topic + "-key"
	}
	return field.Topic + "-value"
}

func (confluent) WrongRegistry() string {
	return "set WADI_REGISTRY_URL to the registry that the topic's producers use, and give the codec their subject strategy"
}

func (confluent) Split(field codec.Field, data []byte, indexed bool) (Frame, error) {
	inHeader, _ := field.Headers.Get(idHeader(field))
	if inHeader == nil {
		return splitPrefix(data, indexed)
	}
	frame, err := splitPrefix(inHeader, indexed)
	if err != nil {
		return frame, fmt.Errorf("its header %s is not a schema's id", idHeader(field))
	}
	frame.InHeader, frame.Payload = true, data
	return frame, nil
}

func splitPrefix(data []byte, indexed bool) (frame Frame, err error) {
	var rest []byte
	switch {
	case len(data) >= 5 && data[0] == magicID && int32(binary.BigEndian.Uint32(data[1:])) >= 0:
		frame.ID.Number, rest = int(binary.BigEndian.Uint32(data[1:])), data[5:]
	case len(data) >= 17 && data[0] == magicGUID:
		frame.ID.UUID, rest = [16]byte(data[1:]), data[17:]
	case len(data) > 0 && data[0] == GlueMagic:
		return frame, fmt.Errorf("%w: if it is AWS Glue's, give the codec the option glue.Registry", ErrNotFramed)
	default:
		return frame, ErrNotFramed
	}
	frame.Payload = rest
	if indexed {
		if _, frame.Payload, err = header.DecodeIndex(rest, maxMessageDepth); err != nil {
			return frame, ErrNotFramed
		}
		frame.ID.Message = string(rest[:len(rest)-len(frame.Payload)])
	}
	frame.Prefix = data[:len(data)-len(frame.Payload)]
	return frame, nil
}

func (confluent) Enter(ctx context.Context, r *Registry, subject string, own *Schema) (entry Entry, err error) {
	if r.client == nil {
		return entry, errNoURL
	}
	found, err := r.client.enter(ctx, subject, *own)
	if err != nil {
		return entry, err
	}
	entry.Prefix, err = header.AppendEncode(nil, found.ID, own.Message)
	entry.Header = entry.Prefix // An older registry has no GUIDs, and readers take either form.
	if found.GUID != "" {
		entry.Header, err = header.AppendEncodeGUID(nil, found.GUID, own.Message)
	}
	return entry, fault.Mark(fault.Outage, err)
}

func (confluent) Fetch(ctx context.Context, r *Registry, id ID) (Schema, error) {
	if r.client == nil {
		return Schema{}, errNoURL
	}
	writer, err := r.client.fetch(ctx, id)
	if err == nil && id.Message != "" {
		writer.Message, _, err = header.DecodeIndex([]byte(id.Message), maxMessageDepth)
	}
	return writer, err
}

func (confluent) Has(ctx context.Context, r *Registry, subject string) (bool, error) {
	_, err := r.client.SubjectVersions(ctx, subject)
	if err != nil && !missing(err) {
		return false, r.client.outage(err)
	}
	return err == nil, nil
}
