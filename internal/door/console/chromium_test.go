package console_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is what the stories need of one. It has a single tab, which they use in turn.
type browser interface {
	navigate(url string) error
	// evaluate awaits an expression whose value is a string.
	evaluate(expression string) (string, error)
	// key presses Enter ("\r"), Tab ("\t") or Escape ("\x1b").
	key(key string) error
	click(x, y float64) error
}

// zone is that of the browsers. It is not UTC, so that a time read in the wrong zone shows.
const zone = "Asia/Kolkata"

func findProgram(t *testing.T, name string) string {
	if testing.Short() {
		t.Skip("a browser is slow to start")
	}
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(name + " is not installed")
	}
	return path
}

type chromium struct{ ctx context.Context }

func launchChromium(t *testing.T) chromium {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findProgram(t, "chromium")), chromedp.WindowSize(1280, 900), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Env("TZ="+zone), chromedp.IgnoreCertErrors, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatal(err)
	}
	// An exception or a breach of the policy fails the test. A refused request is no fault.
	heard, messages := make(chan struct{}), chromedp.Console(ctx)
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") && !strings.Contains(message.Text, "TrustedHTML") {
				t.Errorf("the page has logged: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		stopBrowser()
		stopAllocator()
		<-heard
	})
	return chromium{ctx}
}

func (c chromium) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromium) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (c chromium) key(key string) error { return chromedp.Do(c.ctx, chromedp.KeyEvent(key)) }

func (c chromium) click(x, y float64) error {
	return chromedp.Do(c.ctx, chromedp.MouseClickXY(x, y))
}
