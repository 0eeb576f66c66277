package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/record"
)

// transactionTimeout is the one that Wadi's producers ask for.
const transactionTimeout = 20 * time.Second

// A transactionalID is what the transaction coordinator keeps, under Kafka's first transaction protocol.
type transactionalID struct {
	name     string
	producer int64
	epoch    int16
	// last is the latest transaction since the last fence, if any.
	last *transaction
}

type transaction struct {
	id         *transactionalID
	by         *producer
	partitions []*partition
	group      bool
	offsets    kafka.Offsets
	timeout    *event

	decision kafka.Decision
	// unmarked counts the markers that are on their way.
	unmarked int
}

func (t *transaction) ongoing() bool { return t != nil && t.decision == kafka.Unproven }
func (t *transaction) ending() bool  { return t != nil && t.unmarked > 0 }

var errConcurrent = notYet{kerr.ConcurrentTransactions}

func (w *world) transactionalID(name string) *transactionalID {
	if w.ids[name] == nil {
		w.ids[name] = &transactionalID{name: name, producer: int64(len(w.ids) + 1), epoch: -1}
	}
	return w.ids[name]
}

// initProducerID aborts an open transaction, waits for its markers, and raises the epoch.
func (w *world) initProducerID(id *transactionalID) error {
	if id.last.ongoing() {
		id.epoch++
		w.decide(id.last, kafka.Abort)
	}
	if id.last.ending() {
		return errConcurrent
	}
	id.epoch, id.last = id.epoch+1, nil
	return nil
}

// add opens a transaction if there is none.
func (w *world) add(p *producer, partitions []kafka.Partition, group bool) error {
	id := p.id
	switch {
	case p.epoch != id.epoch:
		return kerr.ProducerFenced
	case id.last.ending():
		return errConcurrent
	case !id.last.ongoing():
		t := &transaction{id: id, by: p}
		t.timeout = w.after(transactionTimeout, nil, "time out "+id.name, func() {
			w.count("transaction timeouts")
			id.epoch++
			w.decide(t, kafka.Abort)
		})
		id.last = t
	}
	id.last.group = id.last.group || group
	for _, name := range partitions {
		if log := w.partition(name); !slices.Contains(id.last.partitions, log) {
			id.last.partitions = append(id.last.partitions, log)
		}
	}
	return nil
}

func (w *world) produce(p *producer, to kafka.Partition, records []record.Record) (kafka.Span, error) {
	log := w.partition(to)
	switch t := p.id.last; {
	case p.epoch != p.id.epoch:
		return kafka.Span{}, kerr.InvalidProducerEpoch
	case !t.ongoing() || !slices.Contains(t.partitions, log):
		return kafka.Span{}, kerr.InvalidTxnState
	}
	b := log.write(record.Producer{ID: p.id.producer, Epoch: p.epoch}, p.id.last, records)
	_, _ = w.digest.Write(b.encode())
	return kafka.Span{Start: b.first, End: b.last + 1}, nil
}

func (w *world) sendOffsets(p *producer, offsets kafka.Offsets) error {
	t := p.id.last
	switch {
	case p.epoch != p.id.epoch:
		return kerr.InvalidProducerEpoch
	case !t.ongoing():
		return kerr.InvalidTxnState
	}
	t.group, t.offsets = true, offsets
	if w.pending[p.id.producer] == nil {
		w.pending[p.id.producer] = &pendingOffsets{offsets: kafka.Offsets{}, of: t}
	}
	w.lastSent++
	pending := w.pending[p.id.producer]
	pending.written = w.lastSent
	maps.Copy(pending.offsets, offsets)
	return nil
}

func (w *world) endTransaction(p *producer, decision kafka.Decision) error {
	switch t := p.id.last; {
	case p.epoch != p.id.epoch:
		return kerr.ProducerFenced
	case t.ongoing():
		w.decide(t, decision)
	case t == nil || t.decision != decision:
		return kerr.InvalidTxnState
	}
	return nil
}

// decide is the point of no return. The markers follow, each in its own time.
func (w *world) decide(t *transaction, decision kafka.Decision) {
	t.decision, t.timeout.dropped = decision, true
	commit, by := decision == kafka.Commit, record.Producer{ID: t.id.producer, Epoch: t.id.epoch}
	if commit {
		w.checkCommit(t)
	}
	for _, log := range t.partitions {
		w.sendMarker(t, log.name, func() {
			if open := log.openOf(by.ID); open != nil {
				w.checkMarker(open.of, decision, log.name)
			}
			log.mark(by, commit)
		})
	}
	if t.group {
		w.sendMarker(t, "the group", func() {
			if pending := w.pending[by.ID]; pending != nil {
				w.checkMarker(pending.of, decision, "the group")
			}
			w.markGroup(by.ID, commit)
		})
	}
}

func (w *world) sendMarker(t *transaction, to string, mark func()) {
	t.unmarked++
	delay := w.latency()
	if w.unreachable(to, w.now()) {
		delay += w.downUntil - w.now()
	} else if w.strikes(kafkaDelay) {
		delay = w.between(time.Millisecond, time.Second)
	}
	w.after(delay, nil, "marker of "+t.id.name+" in "+to, func() {
		t.unmarked--
		if w.losesMarker(to) {
			return
		}
		mark()
		if w.strikes(election) { // The coordinator sends it to the next leader too.
			mark()
		}
	})
}

// hanging returns where a transaction that Kafka calls complete is still open.
func (w *world) hanging(t *transaction) (partitions []kafka.Partition, group bool) {
	for _, log := range t.partitions {
		if open := log.openOf(t.id.producer); open != nil && open.of == t {
			partitions = append(partitions, log.Partition)
		}
	}
	pending := w.pending[t.id.producer]
	return partitions, pending != nil && pending.of == t
}
