package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/wadi-streams/wadi/internal/fault"
)

// role is one of the two coordinators that a transaction talks to.
type role struct {
	kind int8
	key  string
}

const (
	groupCoordinator int8 = iota
	transactionCoordinator
)

func (p *Producer) ownCoordinator() role { return role{transactionCoordinator, p.name} }

// Whether a request may be sent again while a copy of it may still be on its way.
const (
	repeatable = true
	once       = false
)

// ask sends a request to a coordinator until check accepts the response.
func ask[R kmsg.Response](ctx context.Context, p *Producer, to role, mayRepeat bool, request kmsg.Request, check func(R) error) error {
	_, err := retry(ctx, func() (kmsg.Response, error) {
		broker, err := p.coordinator(ctx, to)
		if err != nil {
			return nil, err
		}
		response, err := broker.Request(ctx, request)
		answered := err == nil
		if answered {
			err = check(response.(R))
		}
		unsettled := p.note(answered, err)
		if err != nil && !errors.Is(err, kerr.ConcurrentTransactions) {
			delete(p.coordinators, to)
		}
		if !mayRepeat && unsettled {
			err = fault.Mark(fault.Outage, err)
		}
		return response, err
	})
	return err
}

// note reports whether a request may still take effect.
func (p *Producer) note(answered bool, err error) (unsettled bool) {
	if unsettled = !answered || errors.Is(err, kerr.RequestTimedOut); unsettled {
		p.astray.Store(true)
	}
	return unsettled
}

func (p *Producer) coordinator(ctx context.Context, of role) (*kgo.Broker, error) {
	if broker, known := p.coordinators[of]; known {
		return broker, nil
	}
	request := &kmsg.FindCoordinatorRequest{CoordinatorType: of.kind, CoordinatorKey: of.key}
	response, err := request.RequestWith(ctx, p.lane)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	p.coordinators[of] = p.lane.Broker(int(response.NodeID))
	return p.coordinators[of], nil
}
