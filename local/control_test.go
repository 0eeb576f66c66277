package local

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/wadi-streams/wadi"
	"github.com/wadi-streams/wadi/codec"
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/control/remote"
)

func TestOnlyItsOwnUserCanFindAndCallAnApp(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	app := wadi.New("my.app")
	app.Stage("drop", wadi.Handle(wadi.NewTopic("in", codec.String(), codec.String()), func(context.Context, wadi.Record[string, string]) error { return nil }))
	runner := Start(t, app, Announce(), WithoutCoordinator())

	found := remote.Running()
	if len(found) != 1 {
		t.Fatalf("found %d apps", len(found))
	}
	if identity, err := control.Identify.Call(t.Context(), found[0].Client(), control.None{}); err != nil || identity.App != "my.app" {
		t.Errorf("got %v, %v", identity, err)
	}
	for _, token := range []string{"", "wrong"} {
		stranger := found[0]
		stranger.Token = token
		if _, err := control.Identify.Call(t.Context(), stranger.Client(), control.None{}); control.KindOf(err) != control.Unreachable {
			t.Errorf("with token %q: %v", token, err)
		}
	}

	cache, _ := os.UserCacheDir()
	files, _ := filepath.Glob(filepath.Join(cache, "wadi", "running", "*"))
	if info, err := os.Stat(files[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
	// A process that is killed leaves its file, but not its lock.
	data, _ := os.ReadFile(files[0])
	if err := runner.Close(); err != nil || os.WriteFile(files[0], data, 0o600) != nil || len(remote.Running()) != 0 {
		t.Errorf("an app that has gone is still found: %v", err)
	}
}
