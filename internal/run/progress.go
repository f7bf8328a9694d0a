package run

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/harrier-sched/harrier/internal/job"
)

// tally is how far the run has come. Displays sample it, so they cost a task nothing.
type tally struct {
	total     atomic.Int64
	growing   atomic.Bool // more inputs may come
	ended     atomic.Int64
	failed    atomic.Int64
	cancelled atomic.Int64
}

func (t *tally) String() string {
	text := fmt.Sprintf("%d/%d", t.ended.Load()-t.cancelled.Load(), t.total.Load())
	if t.growing.Load() {
		text += "+"
	}
	text += " done"
	if failed := t.failed.Load(); failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	return text
}

// showProgress starts the display that fits stderr. Call stop without the console's lock.
func showProgress(wanted *bool, c *console, t *tally) (stop func()) {
	stderr := c.files[job.Stderr]
	switch {
	case wanted != nil && !*wanted:
	case isTerminal(stderr) && os.Getenv("TERM") != "dumb":
		return showBar(&barLine{console: c, fd: int(stderr.(*os.File).Fd())}, t)
	case wanted != nil:
		return showLines(c, t)
	}
	return func() {}
}

// showLines prints a plain line each second in which something changed, and one at the end.
func showLines(c *console, t *tally) (stop func()) {
	shown := ""
	show := func() {
		c.Lock()
		defer c.Unlock()
		if text := t.String(); text != shown {
			shown = text
			c.say("%s", text)
			_ = c.flush() // the console keeps the error for the next task
		}
	}
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(time.Second); ; show() {
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
		show()
	}
}

func showBar(line *barLine, t *tally) (stop func()) {
	start, style := time.Now(), mpb.BarStyle().Build()
	fill := func(w io.Writer, s decor.Statistics) error {
		s.Total, s.Current = t.total.Load(), t.ended.Load()
		return style.Fill(w, s)
	}
	clock := func(decor.Statistics) string {
		elapsed, ended := time.Since(start), t.ended.Load()
		if ended == 0 || t.growing.Load() {
			return elapsed.Round(time.Second).String()
		}
		left := time.Duration(float64(elapsed) * float64(t.total.Load()-ended) / float64(ended))
		return fmt.Sprintf("%v, %v left", elapsed.Round(time.Second), left.Round(time.Second))
	}
	bars := mpb.New(mpb.WithConsoleWriter(line))
	// Adding fails only after Shutdown.
	_, _ = bars.Add(0, mpb.BarFillerFunc(fill),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return t.String() })),
		mpb.AppendDecorators(decor.Any(clock)))
	return func() {
		bars.Shutdown()
		line.console.Lock()
		defer line.console.Unlock()
		line.console.eraseBar()
	}
}

// barLine hands mpb's frames to the console. Left to itself, mpb would move the cursor up
// over whatever the tasks printed since its last frame.
type barLine struct {
	bytes.Buffer
	console *console
	fd      int
}

func (*barLine) IsTerminal() bool { return true }

// GetTermSize leaves the last column free, so that the line never wraps.
func (b *barLine) GetTermSize() (width, height int, err error) {
	if width, _, err = term.GetSize(b.fd); width == 0 {
		width = 80 // a terminal that nobody gave a size
	}
	return width - 1, 1, err
}

func (b *barLine) Flush(int) error {
	b.console.Lock()
	defer b.console.Unlock()
	b.console.drawBar(bytes.TrimSuffix(b.Bytes(), []byte{'\n'}))
	b.Reset()
	return nil
}
