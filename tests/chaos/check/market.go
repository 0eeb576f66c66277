package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Market is the app that re-keys its input into a window, a join and a timer.
var Market = App{
	Name: "market", Topics: []string{"trades", "volumes", "priced", "overdue"}, Consumed: []string{"trades"},
	Steady: []string{"priced"}, Inputs: marketInputs, Verify: verifyMarket,
}

// The kinds of trade.
const (
	order = iota
	price
	payment
)

// A trade's id is also its time in milliseconds. The last few are there only to close what came before.
const timeToPay, closingTrades = 100, 2500

func marketInputs(seed uint64, n int) []Input {
	dice := rand.New(rand.NewPCG(seed, 0))
	start := uint32(time.Now().Add(-time.Hour).Unix())
	inputs := make([]Input, n)
	for i := range inputs {
		id, kind, about := uint32(i), []uint32{order, order, price, payment, payment}[dice.IntN(5)], dice.Uint32N(50)
		if kind == payment {
			about = id - min(id, 1+dice.Uint32N(2*timeToPay))
		}
		inputs[i] = Input{"trades", Record{pack(dice.Uint32N(1000)), pack(id, kind, about, start)}}
	}
	return inputs
}

// traded is what one task gives that takes every trade in order of time.
func traded(inputs []Input) map[string][]Record {
	want := map[string][]Record{}
	prices, unpaid, sums := map[uint32]uint32{}, map[uint32]bool{}, map[[2]uint32][2]uint32{}
	for _, input := range inputs {
		fields := unpack(input.Value)
		id, about := fields[0], fields[2]
		switch fields[1] {
		case price:
			prices[about] = id
		case payment:
			if id <= about+timeToPay {
				delete(unpaid, about)
			}
		case order:
			window := [2]uint32{id - id%windowSize, about}
			unpaid[id], sums[window] = true, [2]uint32{sums[window][0] + 1, sums[window][1] + id}
			if quote, quoted := prices[about]; quoted {
				want["priced"] = append(want["priced"], Record{pack(about), pack(id, quote)})
			}
		}
	}
	for id := range unpaid {
		want["overdue"] = append(want["overdue"], Record{pack(id), pack(id)})
	}
	for _, window := range slices.SortedFunc(maps.Keys(sums), func(a, b [2]uint32) int { return slices.Compare(a[:], b[:]) }) {
		want["volumes"] = append(want["volumes"], Record{pack(window[1]), pack(window[0], sums[window][0], sums[window][1])})
	}
	return want
}

func verifyMarket(ctx context.Context, s Site, inputs []Input, _ Snapshots) (seen Seen, wrong error) {
	seen = Seen{}
	closing := func(r Record) bool { return int(unpack(r.Value)[0]) >= len(inputs)-closingTrades }
	for name, want := range traded(inputs) {
		written, err := s.read(ctx, s.Topic(name))
		if err != nil {
			return nil, err
		}
		got := written.records()
		if name != "priced" {
			want, got = slices.DeleteFunc(want, closing), slices.DeleteFunc(got, closing)
		}
		seen[name], seen["outputs"] = len(got), seen["outputs"]+len(got)
		err = s.compare(name, want, got, byKey)
		if len(got) < len(want) && !s.Unfinished { // The later stages may still be at work.
			err = fmt.Errorf("%w: %w", ErrUnfinished, err)
		}
		wrong = errors.Join(wrong, err)
	}
	return seen, wrong
}
