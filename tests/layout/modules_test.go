package layout

import (
	"os"
	"regexp"
	"testing"
)

func goMod(t *testing.T, dir string) string {
	text, err := os.ReadFile(root + "/" + dir + "/go.mod")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// With a replace or exclude directive, go install refuses a module that it fetches.
func TestTheRootModuleStandsAlone(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b|chromedp|` + module + `/\w+`).FindString(goMod(t, ".")); found != "" {
		t.Errorf("go.mod has %q", found)
	}
	goList(t, ".", "-deps", "-test", "./...")
}

// The workspace takes the later of two versions, so the tests would not run what users get.
func TestTheSuitesUseTheRootsVersions(t *testing.T) {
	required, shipped := regexp.MustCompile(`(?m)^\t(\S+) (v\S+)`), map[string]string{}
	for _, line := range required.FindAllStringSubmatch(goMod(t, "."), -1) {
		shipped[line[1]] = line[2]
	}
	for _, line := range required.FindAllStringSubmatch(goMod(t, "tests"), -1) {
		if version, shared := shipped[line[1]]; shared && version != line[2] {
			t.Errorf("%s is %s in go.mod and %s in tests/go.mod: go get the later in the root, and go mod tidy in tests", line[1], version, line[2])
		}
	}
}
