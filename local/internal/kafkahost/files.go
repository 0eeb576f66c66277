package kafkahost

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// This file holds the forms in which kfake stores its data. They are those of its persist.go, at this version.
const formatVersion = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A snapshot is what kfake knows of a log besides its batches. It trusts one that lists the segments as they are.
type snapshot struct {
	Version   int           `json:"version"`
	Start     int64         `json:"log_start_offset"`
	Stable    int64         `json:"last_stable_offset"`
	End       int64         `json:"high_watermark"`
	Epoch     int32         `json:"epoch"`
	CreatedAt time.Time     `json:"created_at"`
	Aborted   []abortedTxn  `json:"aborted_txns"`
	Segments  []segmentInfo `json:"segments"`
}

type abortedTxn struct {
	Producer int64 `json:"producer_id"`
	First    int64 `json:"first_offset"`
	Marker   int64 `json:"last_offset"`
}

type segmentInfo struct {
	Base int64 `json:"base_offset"`
	Size int64 `json:"size"`
}

// A groupEntry is an offset in groups.log.
type groupEntry struct {
	Type        string  `json:"type"`
	Group       string  `json:"g"`
	Topic       string  `json:"t"`
	Partition   int32   `json:"p"`
	Offset      int64   `json:"o"`
	LeaderEpoch int32   `json:"e"`
	Metadata    *string `json:"m"`
	CommittedAt int64   `json:"lc"`
}

// A producerEntry is a change in pids.log. Only those of the type "init" have the transactional id.
type producerEntry struct {
	Type            string `json:"type"`
	ID              int64  `json:"pid"`
	Epoch           int16  `json:"epoch"`
	TransactionalID string `json:"txid,omitempty"`
	Commit          bool   `json:"commit"`
}

// A window holds a producer's last batches on a partition, by which kfake knows one that is sent again.
type window struct {
	Producer  int64          `json:"pid"`
	Topic     string         `json:"topic"`
	Partition int32          `json:"partition"`
	Epoch     int16          `json:"epoch"`
	Seen      bool           `json:"seen"`
	Next      int32          `json:"next_seq"`
	Ring      [5]windowEntry `json:"entries"`
	Count     int            `json:"count"`
	At        int            `json:"at"`
}

type windowEntry struct {
	First  int32 `json:"first_seq"`
	Next   int32 `json:"next_seq"`
	Offset int64 `json:"offset"`
}

func partitionDir(dir, topic string, partition int32) string {
	return filepath.Join(dir, "partitions", fmt.Sprint(url.PathEscape(topic), "-", partition))
}

func snapshotPath(partitionDir string) string { return filepath.Join(partitionDir, "snapshot.json") }

const indexEntrySize = 15

// appendIndexEntry appends what a segment's index holds for each batch. The timestamp is left out, as kfake works it out.
func appendIndexEntry(index []byte, leaderEpoch int32, inTransaction bool) []byte {
	entry := [indexEntrySize]byte{formatVersion}
	binary.LittleEndian.PutUint32(entry[2:], uint32(leaderEpoch))
	if inTransaction {
		entry[14] = 1
	}
	entry[1] = byte(crc32.Checksum(entry[2:], castagnoli))
	return append(index, entry[:]...)
}

// An entry of groups.log or pids.log is a length, a checksum, and then a version and JSON, which those two cover.
const entryHeaderSize, entryVersionSize = 8, 2

// readEntries returns a state log's entries, and cuts off a torn one. kfake would append after that, and lose it all at the next start.
func readEntries[T any](path string) (entries []T, err error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	for rest := data; len(rest) > 0; {
		if len(rest) < entryHeaderSize || len(rest)-entryHeaderSize < int(binary.LittleEndian.Uint32(rest)) {
			return entries, os.Truncate(path, int64(len(data)-len(rest)))
		}
		body := rest[entryHeaderSize:][:binary.LittleEndian.Uint32(rest)]
		var entry T
		if len(body) < entryVersionSize || crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(rest[4:]) || json.Unmarshal(body[entryVersionSize:], &entry) != nil {
			return nil, damaged(path)
		}
		entries, rest = append(entries, entry), rest[entryHeaderSize+len(body):]
	}
	return entries, nil
}

func appendEntries[T any](path string, entries []T) error {
	var data []byte
	for _, entry := range entries {
		text, _ := json.Marshal(entry) // Plain data cannot fail.
		body := slices.Concat([]byte{formatVersion, 0}, text)
		data = binary.LittleEndian.AppendUint32(data, uint32(len(body)))
		data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(body, castagnoli))
		data = append(data, body...)
	}
	return appendFile(path, data)
}

func damaged(path string) error {
	return fmt.Errorf("%s has lost data that was written whole, which a kill cannot cause: restore the data folder from a copy, or start with a new one", path)
}

// readFile takes a missing file for an empty one.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// readJSON returns the zero value if there is no file.
func readJSON[T any](path string) (value T, err error) {
	data, err := readFile(path)
	if data != nil && json.Unmarshal(data, &value) != nil {
		return value, damaged(path)
	}
	return value, err
}

// writeJSON replaces the file whole, so that a kill leaves the old one or the new.
func writeJSON[T any](path string, value T) error {
	data, _ := json.Marshal(value) // Plain data cannot fail.
	if err := os.WriteFile(path+".tmp", data, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
