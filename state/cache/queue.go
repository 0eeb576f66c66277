package cache

// A queue holds a timeline's newest rows, in no order, until something reads as far
// as the earliest of them. Many are moved or deleted before then, and are never sorted.
type queue struct {
	entries *pool
	rows    []row
	// No row is before earliest.
	earliest int64
}

func (q *queue) add(r row) {
	if len(q.rows) == 0 || r.at < q.earliest {
		q.earliest = r.at
	}
	q.rows = append(q.rows, r)
	q.entries.at(r.id).queued = int32(len(q.rows))
}

func (q *queue) remove(e *entry) {
	last := q.rows[len(q.rows)-1]
	q.rows[e.queued-1], q.entries.at(last.id).queued = last, e.queued
	q.rows, e.queued = q.rows[:len(q.rows)-1], 0
}

// reaches reports whether a row may be ordered at or before a time.
func (q *queue) reaches(at int64) bool { return len(q.rows) > 0 && q.earliest <= at }
