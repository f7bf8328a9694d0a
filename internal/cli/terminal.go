package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// inert quotes text that holds anything a terminal would act on.
func inert(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) || c == utf8.RuneError }) {
		return strconv.Quote(text)
	}
	return text
}

// brief is inert, and no wider than so many columns.
func brief(text string, columns int) string { return runewidth.Truncate(inert(text), columns, "…") }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// palette says whether states are coloured.
type palette bool

func paletteOf(w io.Writer) palette { return palette(isTerminal(w) && os.Getenv("NO_COLOR") == "") }

const red, green, yellow, cyan = 31, 32, 33, 36

var stateColours = map[string]int{
	"succeeded": green, "ready": green, "running": cyan, "failed": red, "timed_out": red, "lost": red, "silent": red,
	"cancelled": yellow, "skipped": yellow, "paused": yellow, "draining": yellow,
}

func (p palette) state(name string) string {
	if colour := stateColours[name]; p && colour != 0 {
		return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, name)
	}
	return name
}

// table is a heading and rows. Any text may go into it.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = inert(fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

// render leaves out the columns that are empty in every row, which with no rows is all, and colours the one headed STATE.
func (t table) render(colours palette) string {
	if len(t) == 1 {
		return ""
	}
	widths := make([]int, len(t[0]))
	for _, row := range t[1:] {
		for i, cell := range row {
			if cell != "" {
				widths[i] = max(widths[i], len(t[0][i]), runewidth.StringWidth(cell))
			}
		}
	}
	var text strings.Builder
	for _, row := range t {
		gap := 0
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			if cell == "" {
				cell = "-"
			}
			text.WriteString(strings.Repeat(" ", gap))
			if gap = widths[i] - runewidth.StringWidth(cell) + 2; t[0][i] == "STATE" {
				cell = colours.state(cell)
			}
			text.WriteString(cell)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// rounded keeps two or three digits of a duration.
func rounded(d time.Duration) time.Duration {
	unit := time.Second
	for unit > time.Microsecond && d < 10*unit {
		unit /= 10
	}
	return d.Round(unit)
}

// unlessZero is a cell that is empty for the usual value.
func unlessZero[T comparable](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}
