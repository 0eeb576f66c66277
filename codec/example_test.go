package codec_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/wadi-streams/wadi/codec"
)

func ExampleJSON() {
	type Payment struct {
		Cents int64 `json:"cents"`
	}
	ctx, payments := context.Background(), codec.JSON[Payment]()
	data, err := payments.Encode(ctx, codec.Field{}, nil, Payment{Cents: 250})
	fmt.Println(string(data), err)
	fmt.Println(payments.Decode(ctx, codec.Field{}, data))
	// Output:
	// {"cents":250} <nil>
	// {250} <nil>
}

// Numbers are big-endian, as Kafka's Java serdes write them.
func ExampleInt64() {
	fmt.Println(codec.Int64().Encode(context.Background(), codec.Field{}, nil, 258))
	// Output: [0 0 0 0 0 0 1 2] <nil>
}

// addresses writes an IP address as its 4 or 16 bytes.
type addresses struct{}

func (addresses) Encode(_ context.Context, _ codec.Field, buf []byte, address netip.Addr) ([]byte, error) {
	return append(buf, address.AsSlice()...), nil
}

func (addresses) Decode(_ context.Context, _ codec.Field, data []byte) (netip.Addr, error) {
	address, ok := netip.AddrFromSlice(data)
	if !ok {
		return address, errors.New("an address has 4 or 16 bytes") // Errors are logged, so it leaves out the data.
	}
	return address, nil
}

// A codec of your own has two methods.
func ExampleCodec() {
	var keys codec.Codec[netip.Addr] = addresses{}
	fmt.Println(keys.Decode(context.Background(), codec.Field{}, []byte{192, 0, 2, 1}))
	// Output: 192.0.2.1 <nil>
}
