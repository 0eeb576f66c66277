package checkpoint

// Watermarks are what a task knows of time in one input. Package frontier gives them meaning.
type Watermarks struct {
	// Watermark is the event time below which the input has nothing more to read. If
	// the app writes it, that is its frontier. Otherwise it is the time of its records.
	Watermark int64
	// BufferedFrom and BufferedUntil are the turns of the first and last records in the input's buffer. Received is the largest time of any that has been there.
	BufferedFrom, BufferedUntil, Received int64
	// Followed is the time of the task's siblings, as far as it has taken that on.
	Followed int64
	// Wall is a time on the clock such that all that had reached the app by then, for this input, is processed.
	Wall int64
	// TookAt is when the task last took a record, on the clock.
	TookAt int64

	// Barrier is the first that the task has yet to reach. If each lease raised
	// its own, a task that stays more than a lease behind would never reach one.
	Barrier Barrier
	// Drain is a barrier's Wall that counts once the buffer has given out all up to a time.
	Drain     struct{ Wall, Until int64 }
	Sightings [MaxSightings]Sighting

	// Need and NeedWall are how far the input's bounds must get for the task to go on, or Never.
	// Paused is 1 if its next record is waiting, so that its lag is no reason for a lease.
	Need, NeedWall, Paused int64
	// NeedSiblings is how far the task's siblings must get for it to give out a result that it holds, or Never.
	NeedSiblings int64
	// Stuck is the offset of a bad record in the buffer, and Skip of one that a person has asked to drop.
	Stuck, Skip int64
}

// Pace is what holds a whole task back.
type Pace struct {
	// Asked is when a wall-clock job was found to be due, until all that came before has been processed.
	Asked int64
	// Future is when a record that is ahead of the clock was found to wait, until none does.
	Future int64
	// Written counts the bytes of the present stride, and Stride is the task's time when that began.
	// If Ahead is set, the task takes nothing from outside until the slowest has got that far.
	Written, Stride, Ahead int64
}

// A Barrier is what will be true of an input once it has been read up to End.
type Barrier struct{ End, Watermark, Wall int64 }

// A Sighting is what a task had seen of an input at a moment on the clock. A source
// that has been quiet for the idle time since is taken to have nothing that is older.
type Sighting struct{ At, Time, End int64 }

// MaxSightings is how many an input keeps.
const MaxSightings = 6
