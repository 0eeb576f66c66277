package registry

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// maxRemembered is far more than an app needs. It bounds what records with made-up ids can make a sandbox hold.
const maxRemembered = 4096

// memory holds the answers so far. Every record reads it, so that takes no lock.
type memory[Q comparable, A any] struct {
	answers atomic.Pointer[map[Q]A]
	writing sync.Mutex
	// asking lets tasks that start together share a request.
	asking singleflight.Group
}

func (m *memory[Q, A]) known() map[Q]A {
	if answers := m.answers.Load(); answers != nil {
		return *answers
	}
	return nil
}

// learn calls ask, and keeps its answer unless it fails.
func (m *memory[Q, A]) learn(q Q, ask func() (A, error)) (A, error) {
	shared, err, _ := m.asking.Do(fmt.Sprintf("%#v", q), func() (any, error) {
		answer, err := ask()
		if err == nil {
			m.keep(q, answer)
		}
		return &answer, err
	})
	return *shared.(*A), err
}

func (m *memory[Q, A]) keep(q Q, answer A) {
	m.writing.Lock()
	defer m.writing.Unlock()
	answers := map[Q]A{q: answer}
	if len(m.known()) < maxRemembered {
		maps.Copy(answers, m.known())
	}
	m.answers.Store(&answers)
}
