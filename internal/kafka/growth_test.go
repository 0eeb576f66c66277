package kafka

import (
	"testing"
)

func TestGrowthIsSeenWithoutADescription(t *testing.T) {
	r := newRig(t, 3, 6)
	client := r.client()
	topic := r.topic(client)
	expect := func(want bool) {
		t.Helper()
		for range 4 { // Brokers take turns.
			if same, err := client.NoneGrew(r.ctx, []Topic{topic}); same != want || err != nil {
				t.Fatalf("got %t, want %t: %v", same, want, err)
			}
		}
	}
	expect(true)
	_, err := client.Admin.UpdatePartitions(r.ctx, 7, "t")
	ok(t, err)
	expect(false)
	ok(t, r.DeleteTopic("t"))
	expect(false)
}
