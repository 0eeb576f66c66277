package streams

import (
	"bytes"
	"encoding/binary"

	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/program"
	"github.com/wadi-streams/wadi/internal/record"
)

// answerHeader holds the partition that asked, in 4 bytes, and the name of the foreign key that an answer is about.
const answerHeader = "wadi.answer"

// askerOf sends an answer to its left row, which lies where its producer's spelling of the key put it.
func askerOf(rec *record.Record) int32 {
	header, _ := (*codec.Headers)(&rec.Headers).Get(answerHeader)
	return int32(binary.BigEndian.Uint32(header))
}

// nameOf returns bytes that only equal foreign keys share.
func (j *foreignJoin[K, L, F, R, W]) nameOf(call *program.Call, key Maybe[F]) ([]byte, error) {
	if !key.OK {
		return nil, nil
	}
	return program.Encode(call, j.r.keys, codec.Field{Topic: j.requests.Name(), IsKey: true, Bare: true}, []byte{1}, key.Value)
}

// applies reports whether an answer is about the foreign key that the left row has.
func (j *foreignJoin[K, L, F, R, W]) applies(call *program.Call, e event[[]byte, answer[R]], key K, row Maybe[L]) (bool, error) {
	foreign := j.keyIn(key, row)
	if header, _ := (*codec.Headers)(&call.Record.Headers).Get(answerHeader); len(header) >= 4 {
		name, err := j.nameOf(call, foreign)
		return bytes.Equal(header[4:], name), err
	}
	// Kafka Streams' answers have only the hash. If that differs, the row may still be the same, so it asks again.
	hash, err := j.hash(call, row)
	same := bytes.Equal(hash, e.value.Value.hash)
	if same || !foreign.OK || err != nil {
		return same, err
	}
	request := subscription{hash, alwaysAnswer, e.key.Value, call.Source.Partition}
	return false, j.requests.SendRecord(call, event[F, subscription]{key: foreign, value: some(request), time: e.time}.record())
}

// answerLetter is the left row, since sending that to its topic again repeats the join.
func (j *foreignJoin[K, L, F, R, W]) answerLetter(call *program.Call) error {
	letter := call.Record
	letter.Value = nil
	(*codec.Headers)(&letter.Headers).Delete(answerHeader)
	dropSchemaIDs(letter)
	key, err := j.joined.rows.DecodeKey(call, letter.Key)
	if err != nil {
		return err
	}
	row, err := j.l.current(call, key, letter.Time)
	if err != nil {
		return err
	}
	value, err := j.encodeLeft(call, found(row))
	letter.Value = bytes.Clone(value)
	return err
}

// requestLetter has the left row's key. Its value is in another stage.
func requestLetter(call *program.Call) error {
	letter := call.Record
	request, err := subscriptionCodec{}.Decode(call, codec.Field{}, letter.Value)
	(*codec.Headers)(&letter.Headers).Set("wadi.foreign-key", letter.Key)
	letter.Key, letter.Value = request.leftKey, nil
	dropSchemaIDs(letter)
	return err
}
