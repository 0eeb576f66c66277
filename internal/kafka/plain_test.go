package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAGroupsMemberLeavesASilentCoordinator(t *testing.T) {
	r := newRig(t, 3, 1)
	client := r.client()
	r.topic(client)
	heard := make(chan int32, 1)
	on(r, kmsg.Heartbeat, func(kmsg.Request) kmsg.Response {
		select {
		case heard <- r.CurrentNode():
		default:
		}
		return nil
	})
	member, err := client.NewPlain(kgo.ConsumerGroup("group"), kgo.ConsumeTopics("t"), kgo.HeartbeatInterval(100*time.Millisecond))
	ok(t, err)
	defer member.Close()
	next := func() int32 {
		select {
		case node := <-heard:
			return node
		case <-r.ctx.Done():
			t.Fatal("no heartbeat came")
			return -1
		}
	}
	silent := next()
	r.failOver(silent)
	for next() == silent {
		t.Log("a heartbeat from before the silence")
	}
}
