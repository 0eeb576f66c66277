package check

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrUnfinished means that results are missing which may yet come.
var ErrUnfinished = errors.New("the app has not finished")

var errUnanswered = errors.New("reminders have no answer")

const fired = math.MaxUint32

// checkAlarms follows one task's history, which has an answer to each reminder and a record
// of each firing. When a timer fires is the app's choice, within the rules here.
func checkAlarms(reminders, alarms []entry, seen Seen) error {
	deadlines, digests := map[string]int64{}, map[uint32]uint32{}
	for _, alarm := range alarms {
		got := unpack(alarm.Value)
		deadline, armed := deadlines[alarm.Key]
		delete(deadlines, alarm.Key)
		wrong := func(why string, args ...any) error {
			return fmt.Errorf("alarms: key %v has %v at offset %d, %s", unpack(alarm.Key), got, alarm.offset, fmt.Sprintf(why, args...))
		}
		if len(got) == 3 && got[0] == fired {
			switch {
			case !armed:
				return wrong("but its timer was cancelled or has fired")
			case got[1] != uint32(deadline):
				return wrong("but its deadline is %d", uint32(deadline))
			case int32(got[2]) < 0:
				return wrong("which is before its deadline")
			case arrivedBy(reminders) < deadline:
				return wrong("ahead of reminder %v, which was in Kafka before the deadline", unpack(reminders[0].Value))
			}
			seen["fired-timers"]++
			continue
		}
		if len(reminders) == 0 {
			return wrong("which no reminder explains")
		}
		next, fields := reminders[0], unpack(reminders[0].Value)
		id, slot, delay := fields[0], fields[1], fields[2]
		reminders, digests[slot] = reminders[1:], 31*digests[slot]+id
		if want := (Record{next.Key, pack(id, digests[slot])}); alarm.Record != want {
			return wrong("want key %v with %v", unpack(want.Key), unpack(want.Value))
		}
		if delay > 0 {
			deadlines[next.Key] = next.time + int64(delay)
		}
		if armed && delay > 0 {
			seen["moved-timers"]++
		} else if armed {
			seen["cancelled-timers"]++
		}
	}
	if len(reminders) > 0 {
		return fmt.Errorf("alarms: %d %w, from %v on", len(reminders), errUnanswered, unpack(reminders[0].Value))
	}
	if len(deadlines) > 0 {
		return fmt.Errorf("%w: %d timers have not fired", ErrUnfinished, len(deadlines))
	}
	return nil
}

// arrivedBy returns a time at which the first of the inputs was surely in Kafka:
// they are sent in bursts, each stamped after the one before was acknowledged.
func arrivedBy(inputs []entry) int64 {
	if i := slices.IndexFunc(inputs, func(e entry) bool { return e.time > inputs[0].time }); i >= 0 {
		return inputs[i].time
	}
	return math.MaxInt64
}
