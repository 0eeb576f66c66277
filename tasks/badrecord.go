package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

const (
	maxMessageBytes = 1 << 10
	maxStackBytes   = 8 << 10
)

// rejectRecord deals with a bad record as its stage asks. An error halts the task before the record.
func (p *Processor) rejectRecord(ctx context.Context, in *input, rec *record.Record, cause error) error {
	source := p.sources[in.index]
	remedy := fmt.Sprintf("deploy a fix, give the stage wadi.DeadLetters, or run `wadi skip --topic %s --partition %d --offset %d`", source.Topic, source.Partition, rec.Offset)
	return p.reject("the record at "+p.name(in, rec), remedy, cause, func() error {
		letter := *rec
		if unwrap := in.code.Topic.Unwrap; unwrap != nil {
			// It may well meet the error again, and leaves the letter as far as it got.
			err := p.perform(ctx, &p.sources[in.index], &letter, program.Mode{Discard: true}, func(call *program.Call, _ *record.Record) error { return unwrap(call) })
			if blameless(err) {
				return err
			}
		}
		defer p.batch.keep()
		return p.deadLetter(source, &letter, cause)
	})
}

// rejectJob is like rejectRecord for a job's next piece of work.
func (p *Processor) rejectJob(ctx context.Context, due Due, cause error) error {
	return p.reject(due.Name, "deploy a fix, or give the stage wadi.DeadLetters", cause, func() error {
		return p.runJob(ctx, due, program.Mode{Discard: true}, func(call *program.Call) error {
			if err := due.Run(call); err != nil {
				return err
			}
			call.Record.Offset = -1
			return p.deadLetter(*call.Source, call.Record, cause)
		})
	})
}

func (p *Processor) reject(what, remedy string, cause error, passOver func() error) error {
	message := errors.New(clip(cause.Error(), maxMessageBytes))
	if stack := stackOf(cause); stack != "" {
		p.scope.Log.Error("handler panicked", "at", what, "stack", stack)
	}
	if !p.code.SkipBad {
		return fault.Haltf("%s is bad: %v: %s", what, message, remedy)
	}
	if err := passOver(); err != nil {
		if blameless(err) {
			return err
		}
		return fault.Haltf("%s is bad (%v), and its dead letter cannot be sent: %w", what, message, err)
	}
	p.scope.Log.Warn("bad record", "at", what, "cause", message.Error(), "deadLettered", p.code.DeadLetters != nil)
	return nil
}

// kindOf names the type of the error that began a chain.
func kindOf(cause error) string {
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return fmt.Sprintf("%T", cause)
}

func stackOf(cause error) string {
	if panicked, ok := errors.AsType[*program.Panic](cause); ok {
		return clip(string(panicked.Stack), maxStackBytes)
	}
	return ""
}

// deadLetter sends the record as it came, with the headers that Kafka Streams adds.
func (p *Processor) deadLetter(source program.Source, rec *record.Record, cause error) error {
	if p.code.DeadLetters == nil {
		return nil
	}
	out := p.outputs[slices.IndexFunc(p.code.Outputs, func(t *program.Topic) bool { return t.Name == p.code.DeadLetters.Name })]
	letter := record.Record{Key: rec.Key, Value: rec.Value, Time: rec.Time, Headers: slices.Clone(rec.Headers)}
	if !out.accepts(letter.Time) {
		letter.Time = p.batch.now
	}
	for _, header := range [][2]string{
		{"exception", kindOf(cause)}, {"message", clip(cause.Error(), maxMessageBytes)}, {"stacktrace", stackOf(cause)}, {"topic", source.Topic},
		{"partition", strconv.Itoa(int(source.Partition))}, {"offset", strconv.FormatInt(rec.Offset, 10)},
	} {
		letter.Headers = append(letter.Headers, record.Header{Key: "__streams.errors." + header[0], Value: []byte(header[1])})
	}
	return out.Send(&letter)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
