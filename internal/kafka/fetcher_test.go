package kafka

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func fetchByName() kfake.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	return kfake.MaxVersions(versions)
}

func TestAFetchByNameHandsOutNothingOfARecreatedTopic(t *testing.T) {
	r := newRig(t, 1, 1, fetchByName())
	r.write(3)
	stream := r.fromStart(r.client())
	stream.expect(3)

	// The stream sees nothing until the new topic is longer than the old.
	var hidden atomic.Bool
	hiding := make(chan struct{}, 1)
	hidden.Store(true)
	on(r, kmsg.Fetch, func(request *kmsg.FetchRequest) kmsg.Response {
		if !hidden.Load() {
			return nil
		}
		select {
		case hiding <- struct{}{}:
		default:
		}
		return nothing(request, 3)
	})
	<-hiding
	ok(t, r.DeleteTopic("t"))
	ok(t, r.CreateTopic("t", 1, nil))
	r.write(10)
	hidden.Store(false)
	if taken, err := stream.take(1); taken != 0 || !errors.Is(err, ErrTopicChanged) {
		t.Errorf("took %d records, and then: %v", taken, err)
	}
}

// A broker that is behind serves the topic before the stream's, and catches up before it is asked for the id.
func TestAFetchByNameIsBelievedOnlyOfABrokerThatKnewTheTopicBefore(t *testing.T) {
	r := newRig(t, 1, 1, fetchByName())
	client := r.client()
	r.write(10)
	earlier := kmsg.NewPtrFetchRequest()
	earlier.MaxBytes, earlier.Topics = 1<<20, []kmsg.FetchRequestTopic{{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20, CurrentLeaderEpoch: -1}}}}
	stale, err := earlier.RequestWith(r.ctx, client.main().Broker(int(r.topic(client).Leaders[0])))
	ok(t, err)
	ok(t, r.DeleteTopic("t"))
	ok(t, r.CreateTopic("t", 1, nil))
	r.write(3)
	r.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return stale, nil, true })
	r.fromStart(client).expect(3)
}

func TestAnAnswerThatSaysNothingStartsNoBusyLoop(t *testing.T) {
	for name, answer := range map[string]func(*kmsg.FetchRequest) kmsg.Response{
		"no partition":     (*kmsg.FetchRequest).ResponseKind,
		"no end":           func(request *kmsg.FetchRequest) kmsg.Response { return nothing(request, -1) },
		"no wait":          func(request *kmsg.FetchRequest) kmsg.Response { return nothing(request, 0) },
		"no data, no wait": func(request *kmsg.FetchRequest) kmsg.Response { return nothing(request, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			r.write(3)
			var fetches atomic.Int32
			var mended atomic.Bool
			on(r, kmsg.Fetch, func(request *kmsg.FetchRequest) kmsg.Response {
				if mended.Load() {
					return nil
				}
				fetches.Add(1)
				return answer(request)
			})
			stream := r.fromStart(r.client())
			began := time.Now()
			time.Sleep(time.Second)
			mended.Store(true)
			if rate := float64(fetches.Load()) / time.Since(began).Seconds(); rate > 50 {
				t.Errorf("%.0f fetches a second", rate)
			}
			stream.expect(3)
		})
	}
}

func TestDataThatTakesLongToFetchIsRead(t *testing.T) {
	r := newRig(t, 1, 1)
	r.write(3)
	on(r, kmsg.Fetch, func(request *kmsg.FetchRequest) kmsg.Response {
		if request.MaxWaitMillis < 1500 {
			return nothing(request, 3)
		}
		return nil
	})
	r.fromStart(r.client()).expect(3)
}

func TestALongPollForAStreamThatIsBehindIsNotCut(t *testing.T) {
	r := newRig(t, 1, 2)
	r.write(3)
	var long atomic.Int32
	polling := make(chan struct{})
	on(r, kmsg.Fetch, func(request *kmsg.FetchRequest) kmsg.Response {
		if request.MaxWaitMillis < 500 && long.Load() == 0 {
			return nothing(request, 3)
		}
		if long.Add(1) == 1 {
			close(polling)
			r.SleepControl(func() { time.Sleep(200 * time.Millisecond) })
		}
		return nil
	})
	client := r.client()
	stream := r.fromStart(client)
	select {
	case <-polling:
	case <-r.ctx.Done():
		t.Fatal(context.Cause(r.ctx))
	}
	before := r.ports[0].accepted.Load()
	defer stream.fetcher.Watch(r.topic(client), 1, 0, func(Status) {}).Close()
	stream.expect(3)
	if r.ports[0].accepted.Load() != before {
		t.Error("the poll was cut, and its connection with it")
	}
}
