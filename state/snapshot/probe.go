package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
)

// Probe does all that snapshots need, to a small object of its own. Its error names the permission of the step that failed.
func (b *Bucket) Probe(ctx context.Context, app string) error {
	key := app + notesFolder + "probe/" + rand.Text()
	failed := func(permission string, err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s failed: %w", permission, err)
	}
	if _, err := b.list(ctx, key); err != nil {
		return failed("s3:ListBucket", err)
	}
	if err := b.put(ctx, key, strings.NewReader("probe")); err != nil {
		return failed("s3:PutObject", err)
	}
	_, readErr := b.get(ctx, key, 0, 0)
	if err := errors.Join(failed("s3:GetObject", readErr), failed("s3:DeleteObject", b.delete(ctx, []string{key}))); err != nil {
		return err
	}
	// S3 admits that an object is missing only to those who may list the whole bucket.
	if _, err := b.get(ctx, key, 0, 0); !errors.Is(err, ErrNoObject) {
		return failed("s3:ListBucket without a condition on the prefix", err)
	}
	return nil
}
