package registry

import (
	"context"
	"math"
)

// Ping reports whether the context's registry answers, and accepts the login.
func Ping(ctx context.Context) error {
	r, err := of(ctx)
	if err != nil {
		return err
	}
	if _, err = r.client.SchemaByID(ctx, math.MaxInt32); err != nil && !missing(err) {
		return r.outage(err)
	}
	return nil
}
