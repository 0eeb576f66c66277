package tasks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/fault"
)

// A deploy can change how the app itself spells a key: another schema, or a struct with one more field.

// sampledKeys is how many of a store's keys are looked at. Most changes show in every one.
const sampledKeys = 256

// checkStoredKeys halts if a store's codec would no longer find the keys that it holds.
func (p *Processor) checkStoredKeys(ctx context.Context) error {
	for i, store := range p.code.Stores {
		if store.KeyCodec.Exact || store.KeyIn == nil {
			continue
		}
		keys, err := p.changelogs[i].SomeKeys(sampledKeys)
		if err != nil {
			return err
		}
		field := codec.Field{Topic: p.changelogs[i].topic, IsKey: true}
		for _, stored := range keys {
			var now []byte
			key, err := store.KeyCodec.Decode(ctx, field, store.KeyIn(stored))
			if err == nil {
				now, err = store.KeyCodec.Encode(ctx, field, nil, key)
			}
			if blameless(err) || ctx.Err() != nil {
				return fault.Mark(fault.Outage, errors.Join(err, ctx.Err()))
			}
			if err != nil || !bytes.Equal(now, store.KeyIn(stored)) {
				return fault.Haltf("store %q holds keys that its codec no longer reads and writes as they are, so they would not be found: deploy the key type and schema that wrote them, or run `wadi reset` to build the state again", store.Name)
			}
		}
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
		blank, err := keys.Encode(ctx, field, nil, keys.Blank())
		if fault.Of(err) == fault.Outage {
			return err
		}
		spelling := codec.Spelling{Style: crc32.ChecksumIEEE(blank)}
		if err != nil && keys.Speller != nil {
			spelling = keys.Speller.Spelling(field, out.firstKey) // The schema has no blank value.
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
