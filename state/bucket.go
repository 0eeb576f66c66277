package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"
)

// Each attempt has its own deadline, since a connection can die silently while a sandbox is frozen.
const (
	requestTimeout = 3 * time.Second
	uploadTimeout  = 30 * time.Second
	attempts       = 4
)

// maxConnections is S3's part of a sandbox's file descriptors.
const maxConnections = 96

// bulkRequests is how many large downloads, and how many uploads, run at once. That fills the link.
const bulkRequests = 4

// smallRequests is how many listings, and how many small writes, run at once. If those hang, reads still have connections.
const smallRequests = 32

var errNoObject = errors.New("no such object")

// A Bucket is the S3 bucket that holds snapshots.
type Bucket struct {
	client *s3.Client
	name   string
	// A sandbox's tasks share one link, so requests queue here, before their deadlines start.
	reads, downloads, uploads, lists, writes *semaphore.Weighted
	// S3 may be silent to one kind of request, and answer the others.
	listings, descriptors, blocks, puts, deletes, notes *breaker
}

// NewBucket returns the named bucket, on S3 unless an endpoint is given.
func NewBucket(config aws.Config, endpoint, name string) *Bucket {
	client := s3.NewFromConfig(config, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &endpoint, true
		}
		if standard, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = standard.WithTransportOptions(func(t *http.Transport) {
				t.MaxConnsPerHost, t.MaxIdleConnsPerHost = maxConnections, maxConnections
			})
		}
		o.Retryer = aws.NopRetryer{}
		o.DisableLogOutputChecksumValidationSkipped = true
	})
	return &Bucket{
		client: client, name: name,
		reads: semaphore.NewWeighted(maxConnections - 4*bulkRequests), downloads: semaphore.NewWeighted(bulkRequests), uploads: semaphore.NewWeighted(bulkRequests),
		lists: semaphore.NewWeighted(smallRequests), writes: semaphore.NewWeighted(smallRequests),
		listings: newBreaker("listings"), descriptors: newBreaker("reads of descriptors"), blocks: newBreaker("reads of tables"),
		puts: newBreaker("uploads"), deletes: newBreaker("deletes"), notes: newBreaker("progress notes"),
	}
}

type object struct {
	key      string
	modified time.Time
}

// A route is how a call gets to S3.
type route struct {
	queue   *semaphore.Weighted
	breaker *breaker
	// timeout is for each attempt. Zero means requestTimeout.
	timeout time.Duration
	// moved, if any, is set whenever the call gets further.
	moved *atomic.Bool
}

// writing keeps notes apart, so that their answers say nothing of snapshots.
func (b *Bucket) writing(key string, breaker *breaker) route {
	if strings.Contains(key, notesFolder) {
		breaker = b.notes
	}
	return route{queue: b.writes, breaker: breaker}
}

// persist retries a whole call, which the SDK cannot do for a body that fails midway.
func persist[T any](ctx context.Context, via route, call func(context.Context) (T, error)) (result T, err error) {
	if err := via.queue.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer via.queue.Release(1)
	pace := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 3, RandomizationFactor: 0.5, MaxInterval: time.Second}
	err = via.breaker.guard(ctx, via.moved, func(ctx context.Context) (err error) {
		result, err = backoff.Retry(ctx, func() (T, error) {
			ctx, cancel := context.WithTimeout(ctx, cmp.Or(via.timeout, requestTimeout))
			defer cancel()
			return call(ctx)
		}, backoff.WithBackOff(pace), backoff.WithMaxTries(attempts))
		return err
	})
	return result, err
}

// get reads a range of an object, or all of it if the range is empty.
func (b *Bucket) get(ctx context.Context, key string, from, to int64) ([]byte, error) {
	input := &s3.GetObjectInput{Bucket: &b.name, Key: &key}
	via := route{queue: b.reads, breaker: b.descriptors}
	if to > from {
		input.Range, via.breaker = new(fmt.Sprintf("bytes=%d-%d", from, to-1)), b.blocks
	}
	if to-from >= fillSize/2 {
		via.queue = b.downloads
	}
	return persist(ctx, via, func(ctx context.Context) ([]byte, error) {
		output, err := b.client.GetObject(ctx, input)
		if refusal, ok := errors.AsType[smithy.APIError](err); ok && (refusal.ErrorCode() == "NoSuchKey" || refusal.ErrorCode() == "InvalidRange") {
			return nil, backoff.Permanent(errNoObject)
		}
		if err != nil {
			return nil, err
		}
		body := bytes.NewBuffer(make([]byte, 0, to-from+bytes.MinRead))
		_, err = body.ReadFrom(output.Body)
		return body.Bytes(), errors.Join(err, output.Body.Close())
	})
}

// content is a body that each attempt can read by itself.
type content interface {
	io.ReaderAt
	io.Seeker
}

func (b *Bucket) put(ctx context.Context, key string, body content) error {
	size, err := body.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	watched := &watchedBody{ReaderAt: body}
	via := b.writing(key, b.puts)
	via.timeout, via.moved = uploadTimeout, &watched.moved
	if size >= fillSize {
		via.queue = b.uploads
	}
	_, err = persist(ctx, via, func(ctx context.Context) (*s3.PutObjectOutput, error) {
		return b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: io.NewSectionReader(watched, 0, size)})
	})
	return err
}

// A watchedBody tells an upload that is slow from one that hangs.
type watchedBody struct {
	io.ReaderAt
	moved atomic.Bool
}

func (b *watchedBody) ReadAt(p []byte, offset int64) (int, error) {
	b.moved.Store(true)
	return b.ReaderAt.ReadAt(p, offset)
}

// list returns the objects under a prefix, in key order.
func (b *Bucket) list(ctx context.Context, prefix string) (objects []object, err error) {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := persist(ctx, route{queue: b.lists, breaker: b.listings}, func(ctx context.Context) (*s3.ListObjectsV2Output, error) { return pages.NextPage(ctx) })
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			objects = append(objects, object{aws.ToString(o.Key), aws.ToTime(o.LastModified)})
		}
	}
	return objects, nil
}

// Count returns how many objects a folder holds, at any depth, without the notes.
func (b *Bucket) Count(ctx context.Context, folder string) (int, error) {
	objects, err := b.list(ctx, folder+"/")
	return len(slices.DeleteFunc(objects, func(o object) bool { return strings.Contains(o.key, notesFolder) })), err
}

// Clear deletes every object in a folder, at any depth.
func (b *Bucket) Clear(ctx context.Context, folder string) error {
	objects, err := b.list(ctx, folder+"/")
	if err != nil {
		return err
	}
	keys := make([]string, len(objects))
	for i, o := range objects {
		keys[i] = o.key
	}
	return b.delete(ctx, keys)
}

func (b *Bucket) delete(ctx context.Context, keys []string) error {
	const mostInOneRequest = 1000
	for keys := range slices.Chunk(keys, mostInOneRequest) {
		doomed := &types.Delete{Quiet: new(true)}
		for _, key := range keys {
			doomed.Objects = append(doomed.Objects, types.ObjectIdentifier{Key: &key})
		}
		output, err := persist(ctx, b.writing(keys[0], b.deletes), func(ctx context.Context) (*s3.DeleteObjectsOutput, error) {
			return b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.name, Delete: doomed})
		})
		if err != nil {
			return err
		}
		if len(output.Errors) > 0 {
			return fmt.Errorf("delete %s: %s", aws.ToString(output.Errors[0].Key), aws.ToString(output.Errors[0].Code))
		}
	}
	return nil
}
