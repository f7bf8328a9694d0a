package run

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/harrier-sched/harrier/internal/job"
)

const eraseLine = "\r\x1b[K"

// console is stdout and stderr behind one buffer, so that their order holds when both lead to
// the same place. Whoever writes holds the lock until the flush. After a failure it drops
// everything, and flush reports why.
type console struct {
	sync.Mutex
	files   [2]io.Writer
	shared  bool // stdout and stderr are the same file or terminal
	buffer  *bufio.Writer
	current job.Stream
	midLine bool    // the last line where stderr leads has no newline yet
	unended [2]bool // the same, of each stream
	barUp   bool
	err     error
}

func newConsole(stdout, stderr io.Writer) *console {
	return &console{
		files:  [2]io.Writer{stdout, stderr},
		shared: sameFile(stdout, stderr) || isTerminal(stdout) && isTerminal(stderr),
		buffer: bufio.NewWriterSize(stdout, blockSize),
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func sameFile(a, b io.Writer) bool {
	var infos [2]os.FileInfo
	for i, w := range []io.Writer{a, b} {
		if file, ok := w.(*os.File); ok {
			infos[i], _ = file.Stat() // a file that cannot be examined is the same as no other
		}
	}
	return os.SameFile(infos[0], infos[1])
}

// fileThatIs returns stdout or stderr if one of them leads to that file.
func (c *console) fileThatIs(info os.FileInfo) *os.File {
	for _, w := range c.files {
		if file, ok := w.(*os.File); ok {
			if own, err := file.Stat(); err == nil && os.SameFile(own, info) {
				return file
			}
		}
	}
	return nil
}

func (c *console) write(stream job.Stream, data []byte) {
	if len(data) == 0 {
		return
	}
	c.eraseBar()
	if stream != c.current {
		if c.flush() != nil {
			return
		}
		c.current = stream
		c.buffer.Reset(c.files[stream])
	}
	c.unended[stream] = data[len(data)-1] != '\n'
	if stream == job.Stderr || c.shared {
		c.midLine = c.unended[stream]
	}
	_, err := c.buffer.Write(data)
	c.fail(err)
}

// endLine has what follows on a stream start a line of its own.
func (c *console) endLine(stream job.Stream) {
	if c.shared && c.midLine || !c.shared && c.unended[stream] {
		c.write(stream, []byte{'\n'})
	}
}

func (c *console) flush() error {
	c.fail(c.buffer.Flush())
	return c.err
}

func (c *console) fail(err error) {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("cannot print the output: %w", err)
	}
}

// say prints a line of our own on stderr.
func (c *console) say(format string, args ...any) {
	if c.midLine {
		c.write(job.Stderr, []byte{'\n'})
	}
	c.write(job.Stderr, fmt.Appendf(nil, "harrier: "+format+"\n", args...))
}

// announce is say for a caller that does not hold the lock. A failure shows at the next flush.
func (c *console) announce(format string, args ...any) {
	c.Lock()
	defer c.Unlock()
	c.say(format, args...)
	_ = c.flush()
}

// drawBar shows the bar on the cursor's line, unless that would overwrite a task's last words.
func (c *console) drawBar(bar []byte) {
	if !c.midLine {
		fmt.Fprintf(c.files[job.Stderr], "\r%s\x1b[K", bar)
		c.barUp = true
	}
}

func (c *console) eraseBar() {
	if c.barUp {
		fmt.Fprint(c.files[job.Stderr], eraseLine)
		c.barUp = false
	}
}

// streamWriter writes to one stream of a console, with a tag before each line if it has one.
type streamWriter struct {
	console *console
	stream  job.Stream
	tag     []byte
	midLine bool
}

func (w *streamWriter) Write(data []byte) (int, error) {
	if w.tag == nil {
		w.console.write(w.stream, data)
		return len(data), w.console.err
	}
	for line := range bytes.Lines(data) {
		if !w.midLine {
			w.console.write(w.stream, w.tag)
		}
		w.console.write(w.stream, line)
		w.midLine = line[len(line)-1] != '\n'
	}
	return len(data), w.console.err
}
