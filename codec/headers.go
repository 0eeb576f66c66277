package codec

import "slices"

// A Header is a record header. A nil value is null.
type Header struct {
	Key   string
	Value []byte
}

// Headers are a record's headers, in order. Records share them, so its methods never change them in place.
type Headers []Header

// The headers in which Confluent's serializers can put a schema's id. Readers believe them before an id in the data.
const (
	KeySchemaHeader   = "__key_schema_id"
	ValueSchemaHeader = "__value_schema_id"
)

// Get returns the value of the last header with the given key. It may be called on nil.
func (h *Headers) Get(key string) (value []byte, found bool) {
	if h == nil {
		return nil, false
	}
	for _, header := range slices.Backward(*h) {
		if header.Key == key {
			return header.Value, true
		}
	}
	return nil, false
}

// Set puts a header in place of any with its key. The value must not change afterwards.
func (h *Headers) Set(key string, value []byte) {
	h.Delete(key)
	*h = append(slices.Clip(*h), Header{key, value})
}

// Delete removes the headers with the given key. It may be called on nil.
func (h *Headers) Delete(key string) {
	if _, found := h.Get(key); found {
		*h = slices.DeleteFunc(slices.Clone(*h), func(header Header) bool { return header.Key == key })
	}
}
