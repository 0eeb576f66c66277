// Bugs plants each of some bugs in the product, through go test -overlay, and fails unless the simulator catches it.
// Run it in the folder tests. Its arguments, if any, are the numbers of the bugs to plant.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	seed  = flag.String("seed", "1", "the first seed")
	seeds = flag.String("seeds", "20000", "how many seeds a bug may survive")
)

func main() {
	flag.Parse()
	var missed error
	for i, b := range bugs {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), strconv.Itoa(i+1)) {
			continue
		}
		caught, err := hunt(b)
		if err != nil {
			missed = errors.Join(missed, fmt.Errorf("%s: %w", b.name, err))
			continue
		}
		fmt.Printf("%d. %s\n   %s\n", i+1, b.name, caught)
	}
	if missed != nil {
		log.Fatal(missed)
	}
}

// plant returns the files that the bug changes, by their paths.
func (b bug) plant(root string) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range b.edits {
		path, err := filepath.Abs(filepath.Join(root, e.file))
		if err == nil && files[path] == "" {
			var source []byte
			source, err = os.ReadFile(path)
			files[path] = string(source)
		}
		if err != nil {
			return nil, err
		}
		if n := strings.Count(files[path], e.old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times: bring tests/sim/bugs/bugs.go up to date", e.file, e.old, n)
		}
		files[path] = strings.Replace(files[path], e.old, e.planted, 1)
	}
	return files, nil
}

var complaint = regexp.MustCompile(`seed \d+: .*`)

// hunt returns the simulator's first complaint.
func hunt(b bug) (string, error) {
	dir, err := os.MkdirTemp("", "wadi-bug")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := writeOverlay(b, dir)
	if err != nil {
		return "", err
	}
	// On one core the seeds run in order.
	output, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=0", "-cpu=1", "./sim", "-run=TestSeeds$", "-seed", *seed, "-seeds", *seeds).CombinedOutput()
	switch found := complaint.Find(output); {
	case err == nil:
		return "", fmt.Errorf("it survived %s seeds", *seeds)
	case found == nil:
		return "", fmt.Errorf("%w: %s", err, output)
	default:
		return string(found), nil
	}
}

func writeOverlay(b bug, dir string) (string, error) {
	files, err := b.plant("..")
	if err != nil {
		return "", err
	}
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for path, source := range files {
		overlay.Replace[path] = filepath.Join(dir, filepath.Base(path))
		err = errors.Join(err, os.WriteFile(overlay.Replace[path], []byte(source), 0o600))
	}
	data, marshalErr := json.Marshal(overlay)
	path := filepath.Join(dir, "overlay.json")
	return path, errors.Join(err, marshalErr, os.WriteFile(path, data, 0o600))
}
