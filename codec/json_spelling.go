package codec

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"hash/crc32"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Spelling implements [Speller]. The shape is where the key has values that T reads, in any order.
// The style is all the names and punctuation, the space between them, and whether letters are escaped.
func (c *jsonCodec[T]) Spelling(_ Field, data []byte) Spelling {
	s := jsonSpeller{rest: data}
	shape := s.value(s.next(), c.form(), 1)
	s.next() // Space may follow.
	return Spelling{shape, s.style}
}

// A jsonForm is what a Go type reads of a JSON value. The zero one reads all of it.
type jsonForm struct {
	// fields is set for a struct. It is keyed by foldedSum.
	fields map[uint32]*jsonForm
	// isMap means that names differ by their letter case.
	isMap bool
	// blanks are the values that leave a struct's field as it is when it is left out.
	blanks []string
}

var anyForm jsonForm

func formOf(t reflect.Type, seen map[reflect.Type]*jsonForm) *jsonForm {
	if form := seen[t]; form != nil {
		return form
	}
	form := new(jsonForm)
	seen[t] = form
	if t.Kind() == reflect.Pointer {
		form.blanks, t = []string{"null"}, t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return form
	}
	if form.blanks == nil && t.Kind() == reflect.String {
		form.blanks = []string{`""`}
	}
	form.blanks, form.isMap = append(form.blanks, "null"), t.Kind() == reflect.Map
	if t.Kind() != reflect.Struct {
		return form
	}
	form.fields = map[uint32]*jsonForm{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() || field.Anonymous {
			form.fields[foldedSum([]byte(`"`+cmp.Or(name, field.Name)+`"`))] = formOf(field.Type, seen)
		}
	}
	return form
}

func (f *jsonForm) isBlank(token []byte) bool {
	return slices.ContainsFunc(f.blanks, func(blank string) bool { return blank == string(token) })
}

// A jsonSpeller walks valid JSON, and adds all but its scalars to a style.
type jsonSpeller struct {
	rest  []byte
	style uint32
}

// value returns the shape of the value that starts with a token. Its path tells its place from all others.
func (s *jsonSpeller) value(token []byte, form *jsonForm, path uint32) (shape uint32) {
	switch string(token) {
	case "{":
		for name := s.next(); len(name) > 1; name = s.next() {
			shape += s.member(name, form, path)
		}
		return shape + mix(path, '{')
	case "[":
		for i, item := uint32(0), s.next(); len(item) > 0 && item[0] != ']'; i, item = i+1, s.next() {
			shape += s.value(item, &anyForm, mix(path, i))
		}
		return shape + mix(path, '[')
	}
	found, escaped := foreignLetter(token)
	if !found {
		return path
	}
	if escaped {
		s.style++
	}
	return mix(path, '"')
}

func (s *jsonSpeller) member(name []byte, of *jsonForm, path uint32) (shape uint32) {
	s.add(name)
	sum, token := foldedSum(name), s.next()
	if of.isMap {
		sum = crc32.ChecksumIEEE(name)
	}
	field := of.fields[sum]
	shape = s.value(token, cmp.Or(field, &anyForm), mix(path, sum))
	if of.fields != nil && (field == nil || field.isBlank(token)) {
		return 0 // The key would be the same without it.
	}
	return shape
}

// next returns a bracket, a string or another scalar, or nothing at the end.
func (s *jsonSpeller) next() (token []byte) {
	const between = " \t\r\n:,"
	data := bytes.TrimLeft(s.rest, between)
	s.add(s.rest[:len(s.rest)-len(data)])
	end := min(1, len(data))
	switch {
	case end == 0:
	case strings.IndexByte("{}[]", data[0]) >= 0:
		s.add(data[:1])
	case data[0] == '"':
		for ; end < len(data) && data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(data))
	default:
		for end < len(data) && strings.IndexByte(between+"}]", data[end]) < 0 {
			end++
		}
	}
	token, s.rest = data[:end], data[end:]
	return token
}

func (s *jsonSpeller) add(text []byte) { s.style = crc32.Update(s.style, crc32.IEEETable, text) }

// foreignLetter looks for the first letter beyond ASCII. A library escapes all of those or none,
// which is not so of other characters, or of the letters that take two escapes.
func foreignLetter(text []byte) (found, escaped bool) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == '\\' {
			size = min(2, len(text))
		}
		if r == '\\' && len(text) >= 6 && text[1] == 'u' {
			code, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
			r, size = rune(code), 6
		}
		if r > unicode.MaxASCII && r <= 0xffff && unicode.IsLetter(r) {
			return true, text[0] == '\\'
		}
		text = text[size:]
	}
	return false, false
}

const fnvOffset, fnvPrime = 2166136261, 16777619

// mix is not linear, so that sums of paths do not collide.
func mix(path, step uint32) uint32 {
	sum := (path*fnvPrime ^ step) * 0x9e3779b1
	return sum ^ sum>>15
}

// foldedSum ignores letter case, as decoding does in a field's name.
func foldedSum(token []byte) uint32 {
	const lowerCase = 0x20
	sum := uint32(fnvOffset)
	for _, b := range token {
		if 'A' <= b && b <= 'Z' {
			b |= lowerCase
		}
		sum = (sum ^ uint32(b)) * fnvPrime
	}
	return sum
}
