package program

// A Reading is what a clock read at one point in a record's handling.
type Reading struct {
	at int64
	// traced is set in a speculative run. It holds the guess, and in the replay the truth.
	traced *int64
}

// Read returns a clock's reading. A speculative run depends only on what it then asks of it.
func (c *Call) Read(clock *Clock) Reading {
	if !c.Speculating() {
		return Reading{at: *c.Clock(clock)}
	}
	traced := new(int64)
	_ = c.Do(func(call *Call) error {
		*traced = *call.Clock(clock)
		return nil
	})
	return Reading{traced: traced}
}

// Value returns the reading itself. A speculative run may use it only within a step.
func (r Reading) Value(call *Call) int64 {
	if r.traced == nil {
		return r.at
	}
	call.guard()
	return *r.traced
}

// After reports whether the reading is later than a time.
func (r Reading) After(call *Call, at int64) bool {
	if call.Speculating() {
		return Ask(call, func(call *Call) bool { return r.After(call, at) })
	}
	return r.Value(call) > at
}

// CountLate notes that the record came too late, as the reading is after its deadline. It works out by how much.
func (r Reading) CountLate(call *Call, deadline int64, late Lateness) {
	_ = call.Do(func(call *Call) error {
		late.By = r.Value(call) - deadline
		call.CountLate(late)
		return nil
	})
}
