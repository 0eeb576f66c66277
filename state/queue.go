package state

// A queue holds a timeline's newest rows, in no order, until something reads as far
// as the earliest of them. Many are moved or deleted before then, and are never sorted.
type queue struct {
	rows []row
	// No row is before earliest.
	earliest int64
}

func (q *queue) add(r row) {
	if len(q.rows) == 0 || r.at < q.earliest {
		q.earliest = r.at
	}
	q.rows = append(q.rows, r)
	r.queued = int32(len(q.rows))
}

func (q *queue) remove(e *entry) {
	n := len(q.rows) - 1
	last := q.rows[n]
	q.rows[e.queued-1], last.queued = last, e.queued
	q.rows[n], q.rows, e.queued = row{}, q.rows[:n], 0
}

// reaches reports whether a row may be ordered at or before a time.
func (q *queue) reaches(at int64) bool { return len(q.rows) > 0 && q.earliest <= at }
