package layout

import (
	"go/token"
	"os/exec"
	"strings"
	"testing"
)

func TestTheRootsInternalPackagesAreShared(t *testing.T) {
	importers := map[string]map[string]bool{}
	for dir, sources := range packages(t, token.NewFileSet()) {
		top, _, _ := strings.Cut(dir, "/")
		for _, file := range sources {
			for _, imported := range file.Imports {
				name, internal := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module+"/internal/")
				if !internal {
					continue
				}
				if importers[name] == nil {
					importers[name] = map[string]bool{}
				}
				importers[name][top] = true
			}
		}
	}
	for name, tops := range importers {
		for top := range tops {
			if len(tops) == 1 && top != "internal" && top != "." {
				t.Errorf("only %s imports internal/%s: move it there", top, name)
			}
		}
	}
}

func TestTheCoordinatorsCoreLinksNoLambda(t *testing.T) {
	if linked := goList(t, ".", "-deps", module+"/coordinator"); strings.Contains(linked, "lambda") {
		t.Error("package coordinator links Lambda: reach it through coordinator.Workers")
	}
}

// goList runs go list in one module, as its users see it: without the workspace.
func goList(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = root+"/"+dir, &complaint
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	listed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaint)
	}
	return string(listed)
}
