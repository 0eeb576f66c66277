package dev

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/term"

	"github.com/wadi-streams/wadi/internal/convert"
)

// inputKind decides what a bad line does.
type inputKind int

const (
	// A file is sent whole or not at all.
	file inputKind = iota
	// A stream is sent as it comes, up to its first bad line.
	stream
	// At a terminal, a bad line is refused and the next is read.
	terminal
)

// An input is where records come from.
type input struct {
	name   string
	from   *os.File
	kind   inputKind
	start  int64
	latest *latest
	// lineNumber is how far it has been read.
	lineNumber atomic.Int64
	// onlyJSON refuses typed lines, so that a broken line of JSON is not taken for one.
	onlyJSON bool
	refuse   func(error)
}

func openInput(path string) (in *input, err error) {
	in = &input{name: "standard input", from: os.Stdin, kind: stream, onlyJSON: path != ""}
	if path != "" && path != "-" {
		in.name = path
		if in.from, err = os.Open(path); err != nil {
			return nil, fmt.Errorf("--input: %w", err)
		}
	}
	info, err := in.from.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder: --input takes a JSON Lines file", in.name)
	case info.Mode().IsRegular():
		in.kind = file
		in.start, err = in.from.Seek(0, io.SeekCurrent)
	case term.IsTerminal(int(in.from.Fd())):
		in.kind = terminal
	}
	return in, err
}

// check reads a file through without sending it.
func (in *input) check(ctx context.Context) error {
	if in.kind != file {
		return nil
	}
	if err := in.read(ctx, func([]*kgo.Record) error { return nil }); err != nil {
		return err
	}
	_, err := in.from.Seek(in.start, io.SeekStart)
	return err
}

func sendingOptions() []kgo.Opt {
	return []kgo.Opt{kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(1 << 20)}
}

// producerOptions make a file one transaction, so that even Ctrl-C leaves none of it half sent.
func (in *input) producerOptions(app string) []kgo.Opt {
	options := sendingOptions()
	if in.kind == file {
		options = append(options, kgo.TransactionalID(app+":dev-input"), kgo.TransactionTimeout(15*time.Minute))
	}
	return options
}

// send writes the input to Kafka, and returns how many records the app will see.
func (in *input) send(ctx context.Context, producer *kgo.Client) (sent int, err error) {
	produce := func(records []*kgo.Record) error {
		if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("send to Kafka: %w", err)
		}
		sent += len(records)
		return nil
	}
	if in.kind != file {
		err = in.read(ctx, produce)
		return sent, err
	}
	if err := producer.BeginTransaction(); err != nil {
		return 0, err
	}
	err = in.read(ctx, produce)
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	if err != nil {
		return 0, errors.Join(err, producer.AbortBufferedRecords(ending), producer.EndTransaction(ending, kgo.TryAbort))
	}
	return sent, producer.EndTransaction(ending, kgo.TryCommit)
}

// read gives each the input's records, in batches.
func (in *input) read(ctx context.Context, each func([]*kgo.Record) error) error {
	err := readLines(ctx, in.from, func(lines []line) error {
		for len(lines) > 0 {
			in.lineNumber.Store(int64(lines[0].number))
			records, mistake := in.encode(lines)
			if err := each(records); err != nil {
				return err
			}
			if _, bad := errors.AsType[lineError](mistake); !bad || in.kind != terminal {
				return mistake
			}
			in.refuse(errors.Unwrap(mistake))
			lines = lines[len(records)+1:]
		}
		return nil
	})
	if _, bad := errors.AsType[lineError](err); !bad {
		return err
	}
	if in.kind == file {
		return fmt.Errorf("nothing was sent: %s, %w", in.name, err)
	}
	return fmt.Errorf("only the lines before this one were sent: %s, %w", in.name, err)
}

// encode returns the records of the lines before the first bad one, and its mistake.
func (in *input) encode(lines []line) (records []*kgo.Record, mistake error) {
	v, done := in.latest.use()
	defer done()
	entries := make([]entry, 0, len(lines))
	for _, l := range lines {
		e, err := in.parse(v.syntax, l.text)
		if err != nil {
			mistake = lineError{l.number, err}
			break
		}
		entries = append(entries, e)
	}
	records, refusal, err := v.records(entries)
	if refusal != nil {
		mistake = lineError{lines[len(records)].number, refusal}
	}
	return records, cmp.Or(err, mistake)
}

// records encodes the entries before the first that is refused, and says why that one is.
func (v *version) records(entries []entry) (records []*kgo.Record, refusal, err error) {
	refusals, err := recode(entries, v.codecs.Parse)
	if err != nil {
		return nil, nil, err
	}
	for i, e := range entries {
		if refusals[i] != nil {
			return records, refusals[i], nil
		}
		if size := len(e.key.data) + len(e.value.data); size > maxLineBytes {
			return records, fmt.Errorf("its record has %d bytes, and the limit is %d: split it", size, maxLineBytes), nil
		}
		records = append(records, &kgo.Record{
			Topic: v.syntax.inputs[e.topic].Name, Key: e.key.data, Value: e.value.data, Timestamp: e.time, Headers: e.headers,
		})
	}
	return records, nil, nil
}

func (in *input) parse(syntax syntax, text []byte) (entry, error) {
	if bytes.IndexByte(text, '\r') >= 0 {
		return entry{}, errors.New("it has a carriage return inside: end each line with LF or CRLF")
	}
	if !in.onlyJSON && !looksLikeJSON(text) {
		return syntax.typed(text)
	}
	in.onlyJSON = in.onlyJSON || in.kind != terminal
	return syntax.object(text)
}

// recode passes keys and values through the app's codecs, in one batch. One
// that its codec refuses stays as it was, marked raw, and gives its entry a refusal.
func recode(entries []entry, codecs func([]convert.Field) ([]convert.Field, error)) (refusals []error, err error) {
	fields, owners := make([]convert.Field, 0, 2*len(entries)), make([]int, 0, 2*len(entries))
	for i, e := range entries {
		for j, d := range [2]datum{e.key, e.value} {
			if d.data != nil && !d.raw {
				fields, owners = append(fields, convert.Field{Topic: e.topic, IsKey: j == 0, Data: d.data}), append(owners, i)
			}
		}
	}
	if fields, err = codecs(fields); err != nil {
		return nil, err
	}
	refusals = make([]error, len(entries))
	for j, field := range fields {
		i := owners[j]
		d, name := &entries[i].value, "value"
		if field.IsKey {
			d, name = &entries[i].key, "key"
		}
		switch {
		case field.Err != "":
			d.raw, refusals[i] = true, errors.Join(refusals[i], fmt.Errorf("the %s does not fit its codec: %s", name, field.Err))
		case field.Data == nil:
			d.data = []byte{}
		default:
			d.data = field.Data
		}
	}
	return refusals, nil
}
