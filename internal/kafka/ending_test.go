package kafka

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEndingAHangingTransactionIsNotLeftHalfDone(t *testing.T) {
	for name, interfere := range map[string]func(r *rig, stop func()){
		"the lease stops": func(r *rig, stop func()) {
			on(r, kmsg.AddOffsetsToTxn, func(*kmsg.AddOffsetsToTxnRequest) kmsg.Response { stop(); return nil })
		},
		"the last request is lost": func(r *rig, _ func()) {
			r.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("cut"), true })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			producer, err := r.client().TakeOver(r.ctx, TransactionalID{Name: "id"}, nil)
			ok(t, err)
			ctx, stop := context.WithCancel(r.ctx)
			defer stop()
			interfere(r, stop)
			_ = producer.End(ctx, []Open{{Partition: Partition{"t", 0}}}, "g", Commit) // It may fail, if it leaves nothing to abort.
			after, err := producer.describe(r.ctx)
			ok(t, err)
			if after.State == "Ongoing" {
				t.Error("the next fence would abort what was committed")
			}
		})
	}
}

func TestAnotherTransactionBetweenTwoBatchesIsNoLostMarker(t *testing.T) {
	r := newRig(t, 1, 1)
	client := r.client()
	r.topic(client)
	write := func(p *Producer) Span {
		writes := []Write{writeTo(0, 1)}
		ok(t, p.addPartitions(r.ctx, writes))
		spans, err := p.produce(r.ctx, writes)
		ok(t, err)
		return spans[Partition{"t", 0}]
	}
	producer, err := client.Fence(r.ctx, TransactionalID{Name: "id"})
	ok(t, err)
	other, err := client.Fence(r.ctx, TransactionalID{Name: "other"})
	ok(t, err)
	first := write(producer)
	write(other)
	second := write(producer)
	ok(t, producer.end(r.ctx, true, once))
	producer.last = &commit{spans: map[Partition]Span{{"t", 0}: {first.Start, second.End}}, group: "g"}
	ok(t, producer.Confirm(r.ctx))
}
