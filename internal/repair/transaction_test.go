package repair

import (
	"strings"
	"testing"
)

func TestAnAnswerReplacesOnlyThatOfTheSameID(t *testing.T) {
	f := healthy()
	f.manifest.Committed = map[string]bool{"count/0@00000000": true, "count/0-1@00000000": true, "count/0-63@00000000": true}
	for _, name := range []string{"count/0-63@1a2b3c4d", "count/1@1a2b3c4d"} {
		plan, err := EndTransaction{Name: name}.plan(f)
		equal(t, err, nil)
		f.manifest = plan.next
	}
	equal(t, f.manifest.Committed, map[string]bool{"count/0@00000000": true, "count/0-1@00000000": true, "count/0-63@1a2b3c4d": false, "count/1@1a2b3c4d": false})
}

func TestATransactionOfABlockThatTheAppLacksIsRefused(t *testing.T) {
	for _, block := range []string{"count/2", "count/2-3", "count/1-2", "count/0-127", "sum/0-1"} {
		if _, err := (EndTransaction{Name: block + "@1a2b3c4d"}).plan(healthy()); err == nil || !strings.Contains(err.Error(), "no task or block "+block) {
			t.Errorf("%s: got %v", block, err)
		}
	}
}
