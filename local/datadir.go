package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// keepTrimmedOffsets gives an empty segment to each partition whose records have all been deleted,
// as a repartition topic's are. Without one, kfake would start its offsets again from zero.
func keepTrimmedOffsets(dir string) error {
	snapshots, _ := fs.Glob(os.DirFS(dir), "partitions/*/snapshot.json") // The pattern is valid.
	for _, name := range snapshots {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var partition struct {
			Start int64 `json:"log_start_offset"`
		}
		const none = `"segments":null`
		if json.Unmarshal(text, &partition) != nil || partition.Start == 0 || !bytes.Contains(text, []byte(none)) {
			continue
		}
		segment, err := os.OpenFile(filepath.Join(filepath.Dir(path), fmt.Sprint(partition.Start, ".dat")), os.O_CREATE|os.O_WRONLY, 0o644)
		if err != nil {
			return err
		}
		one := fmt.Appendf(nil, `"segments":[{"base_offset":%d,"size":0}]`, partition.Start)
		if err := errors.Join(segment.Close(), os.WriteFile(path, bytes.Replace(text, []byte(none), one, 1), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
