package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/state"
)

// A deploy can change how the app itself spells a key: another schema, or a struct with one more field.

// sampledKeys is how many of a store's keys are looked at while its codec has the same fingerprint.
const sampledKeys = 256

// checkStoredKeys halts if a store's codec would no longer find the keys that it holds. A new fingerprint
// may mean a change to only the few keys that have some optional field, so then it looks at every key.
func (p *Processor) checkStoredKeys(ctx context.Context) error {
	var sum int64
	for i, store := range p.code.Stores {
		if !store.Respellable() {
			continue
		}
		// A codec that has no fingerprint is judged by the sample alone.
		fingerprint, _ := store.KeyCodec.Fingerprint(ctx, codec.Field{Topic: p.changelogs[i].topic, IsKey: true, Bare: true})
		sum += int64(fingerprint)
	}
	committed := p.scope.Between().Clock(program.StoredKeys)
	for i, store := range p.code.Stores {
		if !store.Respellable() {
			continue
		}
		check := func(stored []byte) error {
			return checkStoredKey(ctx, store, p.changelogs[i].topic, store.KeyIn(stored))
		}
		each := sampleKeys
		if *committed != program.Unset && *committed != sum {
			each = scanKeys
		}
		if err := each(p.changelogs[i].Store, check); err != nil {
			return err
		}
	}
	*committed = sum
	p.scope.Keep()
	return nil
}

func sampleKeys(store *state.Store, check func([]byte) error) error {
	keys, err := store.SomeKeys(sampledKeys)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = check(keys[i])
	}
	return err
}

func scanKeys(store *state.Store, check func([]byte) error) error {
	cursor, err := store.Scan(nil, nil)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		entry, err := cursor.Next()
		if entry.Value == nil || err != nil {
			return err
		}
		if err := check(entry.Key); err != nil {
			return err
		}
	}
}

func checkStoredKey(ctx context.Context, store *program.Store, changelog string, stored []byte) error {
	field := codec.Field{Topic: changelog, IsKey: true}
	var again []byte
	key, err := store.KeyCodec.Decode(ctx, field, stored)
	if err == nil {
		again, err = store.KeyCodec.Encode(ctx, field, nil, key)
	}
	if blameless(err) || ctx.Err() != nil {
		return fault.Mark(fault.Outage, errors.Join(err, ctx.Err()))
	}
	if err != nil || !program.SameKey(stored, again) {
		return fault.Haltf("store %q holds keys that its codec no longer reads and writes as they are, so they would not be found: deploy the key type and schema that wrote them, or run `wadi reset` to build the state again; if the codec has not changed, and never gives a key back whole, wrap it in codec.Exact", store.Name)
	}
	return nil
}

// checkSentKeys halts if an output's keys are spelled otherwise than the task last sent them. It looks at each output's first in a turn.
func (p *Processor) checkSentKeys(ctx context.Context) error {
	for i, clock := range p.code.OutputStyles {
		out, keys := p.outputs[i], p.code.Outputs[i].KeyCodec
		if out.firstKey == nil {
			continue
		}
		field := codec.Field{Topic: out.topic, IsKey: true, Headers: new(codec.Headers)}
		fingerprint, err := keys.Fingerprint(ctx, field)
		if fault.Of(err) == fault.Outage {
			return err
		}
		spelling := codec.Spelling{Style: fingerprint}
		if err != nil && keys.Speller != nil {
			spelling = keys.Speller.Spelling(field, out.firstKey) // The schema allows neither made-up key.
		}
		if !keepsStyle(p.scope.Between().Clock(clock), spelling) {
			return p.movedKeys(i)
		}
		out.firstKey, out.unchecked = nil, false
	}
	p.batch.hasFirstKeys = false
	return nil
}

func (p *Processor) movedKeys(output int) error {
	declared := p.code.Outputs[output]
	remedy := fmt.Sprintf("or send to a new topic, or accept it by giving the topic WithKeyVersion(%d)", declared.KeyVersion+1)
	if declared.Repartition {
		remedy = "or run `wadi reset` to build the state again; if no store lies beyond it, a new name for the topic will do"
	}
	return fault.Haltf("this deploy spells the keys of topic %q anew (another schema, or other fields), so they would move away from their earlier records: deploy the earlier key type and schema, %s",
		p.outputs[output].topic, remedy)
}
