package program

import (
	"encoding/base64"
	"testing"

	"github.com/wadi-streams/wadi/internal/checkpoint"
	"github.com/wadi-streams/wadi/internal/kafka"
)

func TestATasksOwnEntriesFitTheRoomThatIsKeptForThem(t *testing.T) {
	unlinked, linked := checkpoint.At(1), checkpoint.Checkpoint{} // Most fields are blank at -1 or at the largest number.
	unlinked.Wall, unlinked.Asked, unlinked.Barrier, unlinked.Drain = 0, 0, linked.Barrier, linked.Drain
	linked.Paused, linked.Written = 1, 1
	for room, c := range map[int]checkpoint.Checkpoint{ownMarkBytes: unlinked, ownMarkBytes + linkedMarkBytes: linked} {
		c.Slot, c.Wake.At, c.Attempt.Times, c.SkipJob.Job, c.Witness = 1, 1, 1, 1, 1
		for store := range byte(storesInOwnMarks) {
			c.Changelogs = c.Changelogs.With(kafka.TopicID{store}, kafka.Span{Start: 1, End: 2})
		}
		if size := base64.StdEncoding.DecodedLen(len(c.Encode().Metadata)); size > room {
			t.Errorf("they take %d bytes of %d", size, room)
		}
	}
}
