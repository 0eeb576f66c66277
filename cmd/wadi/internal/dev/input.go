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
