package snapshot

import (
	"bytes"
	"compress/gzip"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func gzipped(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(text) // A buffer takes anything.
	_ = w.Close()
	return out.Bytes()
}

func TestADescriptorOfAnotherVersionIsRefusedButNotTakenForDamaged(t *testing.T) {
	_, err := parseDescriptor(gzipped([]byte(`{"version":2,"tables":"different"}`)))
	if err == nil || errors.Is(err, errDamagedDescriptor) || !strings.Contains(err.Error(), "version 2") {
		t.Fatalf("got %v", err)
	}
}

func FuzzDescriptor(f *testing.F) {
	f.Add([]byte(`{"version":1,"positions":[{"changelog":"AAAAAAAAAAAAAAAAAAAAAA","offset":3}],"files":{"MANIFEST-1":"AA=="},"tables":[{"file":"1.sst","object":"A.sst","size":9}]}`))
	f.Add([]byte(`{"version":1,"files":{"../x":""}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := parseDescriptor(gzipped(text))
		if err != nil {
			return
		}
		var names []string
		for name := range d.Files {
			names = append(names, name)
		}
		for _, table := range d.Tables {
			names = append(names, table.File, table.Object)
		}
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Fatalf("%q would leave the store's folder", name)
			}
		}
	})
}

func TestADescriptorOutlivesItsDisplacementByTheGrace(t *testing.T) {
	now := time.Now()
	var descriptors []object
	for _, minutesAgo := range []int{1, 3, 50, 60, 70} {
		descriptors = append(descriptors, object{modified: now.Add(-time.Duration(minutesAgo) * time.Minute)})
	}
	for grace, want := range map[int]int{0: 2, 2: 3, 4: 4, 55: 5} {
		if got := stillNeeded(descriptors, now.Add(-time.Duration(grace)*time.Minute)); got != want {
			t.Errorf("with a grace of %d minutes %d are needed, want %d", grace, got, want)
		}
	}
}
