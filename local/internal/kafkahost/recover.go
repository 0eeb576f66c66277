package kafkahost

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// recoverFolder finishes the request that a kill interrupted, aborts every other open transaction, and fences
// every transactional producer. Each step may be repeated, so a kill in the midst of it does no harm either.
func recoverFolder(dir string, journal *os.File) error {
	meta, err := readJSON[struct{ Version int }](filepath.Join(dir, "meta.json"))
	if err != nil {
		return err
	}
	if meta.Version > formatVersion {
		return fmt.Errorf("it has format %d, and this release reads up to %d: use the release that wrote it", meta.Version, formatVersion)
	}
	epochs, err := transactionalEpochs(dir)
	if err != nil {
		return err
	}
	last, err := readIntent(journal, epochs)
	if err != nil {
		return err
	}
	topics, err := deleteTopics(dir, last.Delete)
	if err != nil {
		return err
	}
	if err := recoverLogs(dir, topics, last); err != nil {
		return err
	}
	if err := commitOffsets(dir, last.Offsets); err != nil {
		return err
	}
	if err := forgetOpenTransactions(dir); err != nil {
		return err
	}
	// This voids the intent's commit, and so must follow all of its writes.
	if err := fence(dir, epochs, last); err != nil {
		return err
	}
	return journal.Truncate(0)
}

// transactionalEpochs returns the epoch of each transactional producer, by its id.
func transactionalEpochs(dir string) (map[int64]int16, error) {
	entries, err := readEntries[producerEntry](filepath.Join(dir, "pids.log"))
	epochs := map[int64]int16{}
	for _, entry := range entries {
		if _, known := epochs[entry.ID]; known || entry.TransactionalID != "" {
			epochs[entry.ID] = entry.Epoch
		}
	}
	return epochs, err
}

// readIntent returns what is left to do. That is nothing if the request was not begun, or came from a fenced producer.
func readIntent(journal *os.File, epochs map[int64]int16) (last intent, err error) {
	data, err := io.ReadAll(journal)
	if err != nil || !json.Valid(data) {
		return intent{}, err
	}
	if err := json.Unmarshal(data, &last); err != nil || last.Commit == nil {
		return last, err
	}
	if epoch, known := epochs[last.Commit.ID]; !known || epoch != last.Commit.Epoch {
		return intent{}, nil
	}
	return last, nil
}

func (i intent) commits(producer int64) bool { return i.Commit != nil && i.Commit.ID == producer }

// A topicEntry is a topic in topics.json.
type topicEntry struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Partitions int32             `json:"partitions"`
	Replicas   int               `json:"replicas"`
	Configs    map[string]string `json:"configs,omitempty"`
}

// deleteTopics returns the topics that remain.
func deleteTopics(dir string, names []string) ([]topicEntry, error) {
	path := filepath.Join(dir, "topics.json")
	file, err := readJSON[struct {
		Version int          `json:"version"`
		Topics  []topicEntry `json:"topics"`
	}](path)
	if err != nil || len(names) == 0 {
		return file.Topics, err
	}
	var kept []topicEntry
	for _, topic := range file.Topics {
		if !slices.Contains(names, topic.Name) {
			kept = append(kept, topic)
			continue
		}
		for p := range topic.Partitions {
			if err := os.RemoveAll(partitionDir(dir, topic.Name, p)); err != nil {
				return nil, err
			}
		}
	}
	file.Topics = kept
	return kept, writeJSON(path, file)
}

func recoverLogs(dir string, topics []topicEntry, last intent) error {
	var windows []window
	for _, topic := range topics {
		for p := range topic.Partitions {
			log, err := recoverLog(partitionDir(dir, topic.Name, p), last)
			if err != nil {
				return err
			}
			for _, w := range log.windows {
				w.Topic, w.Partition = topic.Name, p
				windows = append(windows, w)
			}
		}
	}
	return writeJSON(filepath.Join(dir, "seq_windows.json"), map[string]any{"version": formatVersion, "windows": windows})
}

func commitOffsets(dir string, offsets []groupEntry) error {
	path := filepath.Join(dir, "groups.log")
	if _, err := readEntries[struct{}](path); err != nil {
		return err
	}
	return appendEntries(path, offsets)
}

// forgetOpenTransactions keeps kfake from resuming those that were open at a clean stop, which now have their markers.
func forgetOpenTransactions(dir string) error {
	path := filepath.Join(dir, "session_state.json")
	session, err := readJSON[map[string]json.RawMessage](path)
	if err != nil || session == nil {
		return err
	}
	delete(session, "inProgressTxns")
	return writeJSON(path, session)
}

// fence raises every epoch, as any of the producers may have had offsets or records in a transaction that is now aborted.
func fence(dir string, epochs map[int64]int16, last intent) error {
	var entries []producerEntry
	for id, epoch := range epochs {
		entries = append(entries, producerEntry{Type: "endtx", ID: id, Epoch: min(epoch, math.MaxInt16-1) + 1, Commit: last.commits(id)})
	}
	return appendEntries(filepath.Join(dir, "pids.log"), entries)
}
