// Package page tests the live page in headless Chromium, against the real programs.
package page

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var shots = flag.String("shots", "", "folder in which to save screenshots")

const patience = 90 * time.Second

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, holds func() bool, failure func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(failure())
		}
	}
}

// A tab fails its test if a script throws, the content policy is broken, or a request leaves the page's own host.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, address string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	own, err := url.Parse(address)
	check(t, err)
	var mu sync.Mutex
	var faults []string
	chromedp.ListenTarget(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, event.ExceptionDetails.Error())
		case *log.EventEntryAdded:
			if event.Entry.Level == log.LevelError && event.Entry.Source != log.SourceNetwork {
				faults = append(faults, event.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, "http://"+own.Host+"/") {
				faults = append(faults, "a request for "+event.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	b := &tab{t, ctx}
	check(t, chromedp.Run(ctx))
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(address))
	return b
}

func (b *tab) do(actions ...chromedp.Action) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Run(ctx, actions...))
}

func evaluate[T any](b *tab, format string, args ...any) (result T) {
	b.t.Helper()
	b.do(chromedp.Evaluate(fmt.Sprintf(format, args...), &result))
	return result
}

// text joins that of the visible elements that match.
func (b *tab) text(selector string) string {
	return evaluate[string](b, `[...document.querySelectorAll(%q)].filter((e) => !e.closest("[hidden]")).map((e) => e.textContent).join("\n")`, selector)
}

func (b *tab) count(selector string) int {
	return evaluate[int](b, `document.querySelectorAll(%q).length`, selector)
}

func (b *tab) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		eventually(b.t, func() bool { return strings.Contains(b.text(selector), text) },
			func() string { return fmt.Sprintf("%s lacks %q:\n%s", selector, text, b.text(selector)) })
	}
}

func (b *tab) has(selector string, n int) {
	b.t.Helper()
	eventually(b.t, func() bool { return b.count(selector) == n }, func() string { return fmt.Sprintf("there are %d of %s, want %d", b.count(selector), selector, n) })
}

// press types at an element, over the text that it holds.
func (b *tab) press(selector, keys string) {
	b.t.Helper()
	evaluate[bool](b, `{ const e = document.querySelector(%q); e.focus(); e.select?.(); true }`, selector)
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) scheme(name string) {
	b.do(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}))
}

func (b *tab) shoot(name string) {
	if *shots != "" {
		var png []byte
		b.do(chromedp.FullScreenshot(&png, 100))
		check(b.t, os.WriteFile(filepath.Join(*shots, name+".png"), png, 0o644))
	}
}
