package s3host_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/wadi-streams/wadi/local/internal/s3host"
)

func TestAnUploadThatAKillCutIsNotListed(t *testing.T) {
	dir := t.TempDir()
	first := start(t, s3host.Config{Dir: dir})
	equal(t, first.put("app/whole", noise(10)), nil)
	equal(t, first.Close(), nil)
	equal(t, os.WriteFile(filepath.Join(dir, "buckets", first.Bucket(), "app", ".obj-123.tmp"), noise(5), 0o600), nil)

	b := start(t, s3host.Config{Dir: dir})
	listed := must(b.ListObjectsV2(b.ctx, &s3.ListObjectsV2Input{Bucket: new(b.Bucket())})).Contents
	equal(t, len(listed), 1)
	equal(t, *listed[0].Key, "app/whole")
}
