package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

type readerKey struct {
	codec uint64
	id    ID
}

// Decode implements [codec.Codec].
func (c *Codec[T]) Decode(ctx context.Context, field codec.Field, data []byte) (value T, err error) {
	frame, err := c.split(field, data)
	if err != nil {
		return value, err
	}
	r, err := of(ctx)
	if err != nil {
		return value, err
	}
	key := readerKey{c.serial, frame.ID}
	read, found := r.readers.known()[key]
	if !found {
		read, err = r.readers.learn(key, func() (any, error) { return c.fetchReader(ctx, r, field, key.id) })
		if err != nil {
			return value, err
		}
	}
	value, err = read.(Read[T])(field, frame.Payload)
	if err != nil {
		err = fmt.Errorf("read schema %v: %w", frame.ID, err)
	}
	return value, err
}

// fetchReader returns a reader even for a schema that cannot be read, so that the refusal is remembered.
func (c *Codec[T]) fetchReader(ctx context.Context, r *Registry, field codec.Field, id ID) (Read[T], error) {
	dialect := c.kinds[0].Dialect
	writer, err := dialect.Fetch(ctx, r, id)
	if errors.Is(err, ErrUnknown) {
		err = r.blameUnknown(ctx, dialect, id, c.likelySubjects(field))
	}
	if err != nil {
		return nil, err
	}
	read, refusal := c.bestReader(writer)
	if refusal != nil {
		return func(codec.Field, []byte) (none T, _ error) { return none, refusal }, nil
	}
	return read, nil
}

// likelySubjects are those under which the topic's producers may have registered.
func (c *Codec[T]) likelySubjects(field codec.Field) []string {
	first := c.kinds[0]
	subjects := []string{first.Dialect.Subject(field, &first.schema), first.Dialect.Subject(codec.Field{Topic: field.Topic}, &first.schema)}
	for _, k := range c.kinds {
		if subject, err := k.subject(field); err == nil {
			subjects = append(subjects, subject)
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

func (c *Codec[T]) bestReader(writer Schema) (Read[T], error) {
	if own := c.kinds[0].schema.Type; writer.Type != own {
		return nil, fmt.Errorf("it is %v and not %v", writer.Type, own)
	}
	if c.kinds[0].holds == nil {
		read, _, err := c.kinds[0].Reader(writer)
		return read, err
	}
	readers, names := map[Fit][]Read[T]{}, map[Fit][]string{}
	for _, k := range c.kinds {
		read, fit, err := k.Reader(writer)
		if err != nil {
			fit = NoFit
		}
		readers[fit], names[fit] = append(readers[fit], read), append(names[fit], k.schema.Name)
	}
	// Where types are told apart by name, one in another namespace is another type.
	switch exact := readers[ExactFit]; {
	case len(exact) == 1:
		return exact[0], nil
	case len(exact) > 1:
		return nil, fmt.Errorf("its name does not say which of %s it is", strings.Join(names[ExactFit], ", "))
	case readers[BranchFit] != nil:
		return onlyOne(readers[BranchFit]), nil
	}
	return nil, fmt.Errorf("its type is none of %s: if it is one of them by another name, give that one an alias", strings.Join(slices.Concat(names[LooseFit], names[NoFit]), ", "))
}

// onlyOne reads a record with the one reader that takes it.
func onlyOne[T any](readers []Read[T]) Read[T] {
	return func(field codec.Field, payload []byte) (value T, err error) {
		var refusals []error
		for _, read := range readers {
			attempt, err := read(field, payload)
			switch {
			case err == nil:
				value = attempt
			case fault.Of(err) != fault.None:
				return attempt, err
			default:
				refusals = append(refusals, err)
			}
		}
		switch len(readers) - len(refusals) {
		case 0:
			return value, errors.Join(refusals...)
		case 1:
			return value, nil
		}
		return value, errors.New("its name fits several of the app's types")
	}
}
