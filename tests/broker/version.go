package broker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// A Version is a release of Apache Kafka on Maven Central, such as 3.9.1. The empty one is that in tests/peer/pom.xml.
type Version string

var release = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

func (v Version) check() error {
	if v != "" && (!release.MatchString(string(v)) || v.before(2, 8)) {
		return fmt.Errorf("there is no Kafka %q to run: name a release from 2.8.0 on, such as 3.9.1", v)
	}
	return nil
}

func (v Version) before(major, minor int) bool {
	own := make([]int, 2)
	_, err := fmt.Sscanf(string(v), "%d.%d", &own[0], &own[1])
	return err == nil && slices.Compare(own, []int{major, minor}) < 0
}

// needsZooKeeper is true of the releases in which KRaft was only a preview.
func (v Version) needsZooKeeper() bool { return v.before(3, 3) }

// features returns the arguments with which storage is formatted for a transaction version.
func (v Version) features(transactionVersion int) ([]string, error) {
	switch {
	case transactionVersion < 0 || transactionVersion > 2:
		return nil, fmt.Errorf("transaction version %d: use 1 or 2", transactionVersion)
	case !v.before(4, 0):
		return []string{"--feature", fmt.Sprintf("transaction.version=%d", cmp.Or(transactionVersion, 2))}, nil
	case transactionVersion == 2:
		return nil, fmt.Errorf("transaction version 2 needs Kafka 4.0 or later, not %s", v)
	}
	return nil, nil
}
