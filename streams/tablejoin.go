package streams

import (
	"errors"
	"slices"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/internal/program"
)

// Joins have the name of their kind: inner needs both sides, left the first, and outer either.
type joinKind struct {
	name                  string
	leftAlone, rightAlone bool
}

var (
	inner = joinKind{"inner", false, false}
	left  = joinKind{"left", true, false}
	outer = joinKind{"outer", true, true}
)

// A joiner makes a result of whichever sides there are.
type joiner[K, L, R, W any] func(K, Maybe[L], Maybe[R]) W

func both[K, L, R, W any](join func(K, L, R) W) joiner[K, L, R, W] {
	return func(key K, l Maybe[L], r Maybe[R]) W { return join(key, l.Value, r.Value) }
}

func leftAndMaybe[K, L, R, W any](join func(K, L, Maybe[R]) W) joiner[K, L, R, W] {
	return func(key K, l Maybe[L], r Maybe[R]) W { return join(key, l.Value, r) }
}

func (j joiner[K, L, R, W]) of(kind joinKind, key K, l Maybe[L], r Maybe[R]) (result Maybe[W]) {
	if (l.OK && (r.OK || kind.leftAlone)) || (r.OK && kind.rightAlone) {
		result = some(j(key, l, r))
	}
	return result
}

func enrich[K, V, R, W any](s Stream[K, V], step string, kind joinKind, lookup func(*program.Call, event[K, V]) (Maybe[R], error), join joiner[K, V, R, W]) Stream[K, W] {
	return Stream[K, W]{keys: s.keys, node: pipe(s.node, kind.name+" "+step, func(call *program.Call, e event[K, V], to *node[event[K, W]]) error {
		if !e.value.OK {
			return nil
		}
		row, err := lookup(call, e)
		if err != nil {
			return err
		}
		if result := join.of(kind, e.key.Value, e.value, row); result.OK {
			return to.forward(call, withValue(e, result))
		}
		return nil
	})}
}

func joinTable[K, V, R, W any](s Stream[K, V], t Table[K, R], kind joinKind, join joiner[K, V, R, W]) Stream[K, W] {
	s.node.merge(t.changes.group).keepOrder("a join with a table", s.node.origin, t.stored...)
	for _, hold := range s.node.origin.Holds {
		if grace := s.node.builder.graces[hold]; grace != nil {
			waitFor(grace, hold, t)
		}
	}
	return enrich(s, "join with a table", kind, func(call *program.Call, e event[K, V]) (Maybe[R], error) {
		if !e.key.OK {
			return Maybe[R]{}, nil
		}
		row, err := t.lookup(call, e.key.Value, e.time)
		return found(row), err
	}, join)
}

// JoinTable joins each record with the table's row for its key, and drops it if there is none. In a versioned table, that is the row of the record's time.
// Their topics must have the same number of partitions. Records with a null value are dropped.
func JoinTable[K, V, R, W any](s Stream[K, V], t Table[K, R], join func(K, V, R) W) Stream[K, W] {
	return joinTable(s, t, inner, both(join))
}

// LeftJoinTable is like [JoinTable], and keeps the records that have no row.
func LeftJoinTable[K, V, R, W any](s Stream[K, V], t Table[K, R], join func(K, V, Maybe[R]) W) Stream[K, W] {
	return joinTable(s, t, left, leftAndMaybe(join))
}

func joinGlobal[K, V, G, R, W any](s Stream[K, V], t *wadi.GlobalTable[G, R], keyOf func(K, V) G, kind joinKind, join joiner[K, V, R, W]) Stream[K, W] {
	s.node.add(wadi.Uses(t))
	return enrich(s, "join with a global table", kind, func(call *program.Call, e event[K, V]) (row Maybe[R], err error) {
		row.Value, row.OK, err = t.Get(call, keyOf(e.key.Value, e.value.Value))
		return row, err
	}, join)
}

// JoinGlobal joins each record with the global table's row for the key that keyOf gives, and drops it if there is none.
func JoinGlobal[K, V, G, R, W any](s Stream[K, V], t *wadi.GlobalTable[G, R], keyOf func(K, V) G, join func(K, V, R) W) Stream[K, W] {
	return joinGlobal(s, t, keyOf, inner, both(join))
}

// LeftJoinGlobal is like [JoinGlobal], and keeps the records that have no row.
func LeftJoinGlobal[K, V, G, R, W any](s Stream[K, V], t *wadi.GlobalTable[G, R], keyOf func(K, V) G, join func(K, V, Maybe[R]) W) Stream[K, W] {
	return joinGlobal(s, t, keyOf, left, leftAndMaybe(join))
}

func joinTables[K, L, R, W any](l Table[K, L], r Table[K, R], kind joinKind, join joiner[K, L, R, W]) Table[K, W] {
	step := kind.name + " join of tables"
	changes := newNode[change[K, W]](l.changes.merge(r.changes.group), l.changes.origin.And(r.changes.origin).Through("the "+step))
	t := Table[K, W]{changes: changes, keys: l.keys, stored: slices.Concat(l.stored, r.stored), olds: oldsOf(l.olds, r.olds)}
	t.changes.declare(step, nil)
	followSide(t, l, r, kind.leftAlone, func(key K, l Maybe[L], r Maybe[R]) Maybe[W] { return join.of(kind, key, l, r) })
	followSide(t, r, l, kind.rightAlone, func(key K, r Maybe[R], l Maybe[L]) Maybe[W] { return join.of(kind, key, l, r) })
	t.lookup = func(call *program.Call, key K, at int64) (program.Row[W], error) {
		leftRow, leftErr := l.current(call, key, at)
		rightRow, rightErr := r.current(call, key, at)
		result := join.of(kind, key, found(leftRow), found(rightRow))
		return program.Row[W]{Value: result.Value, Found: result.OK, Time: latest(leftRow, latest(rightRow, program.Unset))}, errors.Join(leftErr, rightErr)
	}
	return t
}

// followSide updates a join when one of its sides changes. Alone means that side has results without the other.
func followSide[K, A, B, W any](t Table[K, W], this Table[K, A], other Table[K, B], alone bool, join func(K, Maybe[A], Maybe[B]) Maybe[W]) {
	if alone {
		this.olds.want()
	}
	this.changes.then(func(call *program.Call, c change[K, A]) error {
		if c.superseded {
			return nil
		}
		row, err := other.lookup(call, c.key, program.Latest)
		if err != nil || (!row.Found && (!alone || (!c.new.OK && !c.old.OK))) {
			return err
		}
		joined := change[K, W]{key: c.key, new: join(c.key, c.new, found(row)), time: latest(row, c.time)}
		if t.olds.wanted {
			joined.old = join(c.key, c.old, found(row))
		}
		return t.changes.forward(call, joined)
	})
}

// JoinTables returns the table of the keys that both tables have. Their topics must have the same number of partitions.
func JoinTables[K, L, R, W any](l Table[K, L], r Table[K, R], join func(K, L, R) W) Table[K, W] {
	return joinTables(l, r, inner, both(join))
}

// LeftJoinTables is like [JoinTables], for the keys of the first table.
func LeftJoinTables[K, L, R, W any](l Table[K, L], r Table[K, R], join func(K, L, Maybe[R]) W) Table[K, W] {
	return joinTables(l, r, left, leftAndMaybe(join))
}

// OuterJoinTables is like [JoinTables], for the keys of either table.
func OuterJoinTables[K, L, R, W any](l Table[K, L], r Table[K, R], join func(K, Maybe[L], Maybe[R]) W) Table[K, W] {
	return joinTables(l, r, outer, join)
}
