package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// sources are the files of an app that its developer can edit: those of its
// module or workspace, and of modules that are replaced by a folder.
type sources struct {
	// folders hold the packages and the files below. Some may not exist yet.
	folders map[string]bool
	// files are the go.mod, go.sum and go.work files.
	files map[string]bool
	// embeds are the go:embed patterns, as whole paths.
	embeds []string
}

// listed is what go list says of a package.
type listed struct {
	Dir, ImportPath           string
	EmbedPatterns, EmbedFiles []string
	Module                    *struct {
		Path, Dir, GoMod string
		Main             bool
		Replace          *struct{ Version string }
	}
}

func listSources(ctx context.Context, dir string) (*sources, error) {
	output, err := goCommand(ctx, dir, "list", "-e", "-deps", "-buildvcs=false", "-json=Dir,ImportPath,EmbedPatterns,EmbedFiles,Module", ".").Output()
	if err != nil {
		return nil, err
	}
	s := &sources{folders: map[string]bool{}, files: map[string]bool{}}
	var missing []string
	modules := map[string]string{}
	for packages := json.NewDecoder(bytes.NewReader(output)); packages.More(); {
		var p listed
		if err := packages.Decode(&p); err != nil {
			return nil, err
		}
		if m := p.Module; p.Dir == "" {
			missing = append(missing, p.ImportPath)
		} else if m != nil && (m.Main || (m.Replace != nil && m.Replace.Version == "")) {
			modules[m.Path] = m.Dir
			s.add(p)
		}
	}
	// An import is often written before its package is.
	for _, path := range missing {
		for module, root := range modules {
			if rest, within := strings.CutPrefix(path, module+"/"); within {
				s.folders[filepath.Join(root, rest)] = true
			}
		}
	}
	workspace, err := goCommand(ctx, dir, "env", "GOWORK").Output()
	if path := strings.TrimSpace(string(workspace)); filepath.IsAbs(path) {
		s.addFile(path)
	}
	return s, err
}

func (s *sources) add(p listed) {
	s.folders[p.Dir] = true
	s.addFile(p.Module.GoMod)
	s.addFile(strings.TrimSuffix(p.Module.GoMod, ".mod") + ".sum")
	for _, pattern := range p.EmbedPatterns {
		s.embeds = append(s.embeds, filepath.Join(p.Dir, strings.TrimPrefix(pattern, "all:")))
	}
	for _, file := range p.EmbedFiles {
		s.addFile(filepath.Join(p.Dir, file))
	}
}

func (s *sources) addFile(path string) { s.files[path], s.folders[filepath.Dir(path)] = true, true }

// affectedBy reports whether a change to a file or folder may change the build. Editors' own files do not.
func (s *sources) affectedBy(path string) bool {
	name := filepath.Base(path)
	for folder := range s.folders {
		if strings.HasPrefix(folder+"/", path+"/") {
			return true
		}
	}
	switch {
	case s.files[path]:
		return true
	case strings.ContainsAny(name[:1], "._#") || strings.HasSuffix(name, "~") || strings.HasSuffix(name, "_test.go"):
		return false
	case slices.Contains([]string{".go", ".s"}, filepath.Ext(name)):
		return s.folders[filepath.Dir(path)]
	}
	return slices.ContainsFunc(s.embeds, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, path)
		return matched || strings.HasPrefix(path, pattern+"/")
	})
}
