// Package kafkahost keeps kfake's data in a folder that survives a kill at any moment.
//
// kfake serves one request at a time, and writes its effects to files before it answers. A kill therefore
// leaves every request but the last whole. It also loses what kfake saves only when it closes: the offsets
// of open transactions, where logs start, and producers' sequence numbers. So a journal notes what a request
// is about to do, and each start mends the files before kfake reads them.
package kafkahost

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Host is a running cluster of one broker.
type Host struct {
	Cluster *kfake.Cluster
	// journal is nil if the data is in memory.
	journal *journal
}

// Start starts a cluster on the given port, or with 0 on any. It keeps its data in dir, or with "" in memory.
func Start(dir string, port int, options ...kfake.Opt) (*Host, error) {
	// A data folder may be put away for months.
	configs := map[string]string{"log.retention.ms": "-1", "offsets.retention.minutes": "50000000"}
	// The cleaner must never run. Unlike Kafka's, it moves a log's start, which tasks take for a loss. It also
	// lets an uncommitted record replace a committed one, and deletes a log's files before it writes them again.
	configs["log.cleaner.backoff.ms"] = strconv.FormatInt(math.MaxInt64/2_000_000, 10)
	options = append(options, kfake.Ports(port))
	if dir == "" {
		cluster, err := kfake.NewCluster(append(options, kfake.BrokerConfigs(configs))...)
		return &Host{Cluster: cluster}, err
	}

	file, err := lock(dir)
	if err != nil {
		return nil, err
	}
	if err := recoverFolder(dir, file); err != nil {
		return nil, errors.Join(fmt.Errorf("recover %s: %w", dir, err), unlock(file))
	}
	cluster, err := kfake.NewCluster(append(options, kfake.BrokerConfigs(configs), kfake.DataDir(dir))...)
	if err != nil {
		return nil, errors.Join(err, unlock(file))
	}
	j := &journal{cluster: cluster, dir: dir, file: file, staged: map[producer][]groupEntry{}}
	cluster.Control(j.control)
	// An election would raise leader epochs in memory alone. Kafka gives this answer too, when it has one broker.
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ElectLeaders}, Err: kerr.ElectionNotNeeded, Count: -1})
	return &Host{Cluster: cluster, journal: j}, nil
}

// Close stops the cluster, and frees its folder.
func (h *Host) Close() error {
	if h.journal == nil {
		h.Cluster.Close()
		return nil
	}
	h.journal.closing.Store(true)
	h.Cluster.Close()
	return unlock(h.journal.file)
}

// lock opens the journal's file, which only one host may hold.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "intent.json"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another run is using %s: stop it, or use another folder", dir)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// unlock does not leave it to Close, as a child process that is being started holds the file too.
func unlock(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}
