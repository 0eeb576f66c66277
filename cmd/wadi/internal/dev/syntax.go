package dev

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wadi-streams/wadi/internal/convert"
)

// A datum is a key or a value, as text for a codec or as the bytes in Kafka.
type datum struct {
	// data is nil for null.
	data []byte
	raw  bool
}

// An entry is a record as people read and write it.
type entry struct {
	// topic is an index of the app's inputs, or of its outputs.
	topic      int
	key, value datum
	time       time.Time
	headers    []kgo.RecordHeader
}

// A syntax reads lines of input for one app.
type syntax struct {
	inputs []convert.Topic
	// sources are the inputs that the app does not write itself. If there is one, lines need not name it.
	sources []int
}

func syntaxOf(app convert.App) syntax {
	s := syntax{inputs: app.Inputs}
	for i, input := range app.Inputs {
		if len(app.Inputs) == 1 || !slices.ContainsFunc(app.Outputs, func(t convert.Topic) bool { return t.Name == input.Name }) {
			s.sources = append(s.sources, i)
		}
	}
	return s
}

// form is what a typed line looks like.
func (s syntax) form() string {
	if len(s.sources) == 1 {
		return "KEY VALUE"
	}
	return "TOPIC KEY VALUE"
}

func (s syntax) topic(name string) (int, error) {
	if name == "" && len(s.sources) == 1 {
		return s.sources[0], nil
	}
	var names []string
	for i, input := range s.inputs {
		if name == input.Name || name == input.Declared {
			return i, nil
		}
		names = append(names, input.Name)
	}
	if name == "" {
		return 0, fmt.Errorf(`the app has several inputs: set "topic" to one of %s`, strings.Join(names, ", "))
	}
	return 0, fmt.Errorf("the app does not read a topic %.60q: name one of %s", name, strings.Join(names, ", "))
}

func looksLikeJSON(line []byte) bool { return line[0] == '{' || line[0] == '[' }

// typed reads a line of the form [TOPIC] KEY VALUE.
func (s syntax) typed(line []byte) (e entry, err error) {
	var topic []byte
	if len(s.sources) != 1 {
		topic, line = firstWord(line)
	}
	if e.topic, err = s.topic(string(topic)); err != nil {
		return e, err
	}
	key, value := firstWord(line)
	if len(value) == 0 {
		return e, fmt.Errorf(`there is no value: write %s, with "" for an empty value and null for none`, s.form())
	}
	input := s.inputs[e.topic]
	e.key, e.value = textOf(key, input.PlainKeys), textOf(value, input.PlainValues)
	return e, nil
}

// firstWord cuts a line at its first space, or after a leading string in quotes.
func firstWord(line []byte) (word, rest []byte) {
	start := 0
	if quoted, err := strconv.QuotedPrefix(string(line)); err == nil && line[0] == '"' {
		start = len(quoted)
	}
	end := bytes.IndexFunc(line[start:], unicode.IsSpace)
	if end < 0 {
		return line, nil
	}
	return line[:start+end], bytes.TrimSpace(line[start+end:])
}

// textOf returns what a codec should parse. Plain text loses its quotes, if it has them.
func textOf(written []byte, plain bool) datum {
	if string(written) == "null" {
		return datum{}
	}
	if last := len(written) - 1; plain && last > 0 && written[0] == '"' && written[last] == '"' {
		if inner := written[1:last]; !bytes.ContainsAny(inner, `"\`) {
			return datum{data: inner}
		}
		var text string
		if json.Unmarshal(written, &text) == nil {
			return datum{data: []byte(text)}
		}
	}
	return datum{data: written}
}
