package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// shape is what placeholders may refer to. It is known before the first task.
type shape struct {
	width    int      // the values of a task, if it has all that it can
	several  bool     // a task may have more than one
	gathered bool     // and they come by -N, so a word is repeated for each
	piped    bool     // there are none, by --pipe
	names    []string // by column; nil without --header
	origins  []string // the rows that the columns were counted in, for errors
}

func shapeOf(f *Flags, lists []*list) (sh shape) {
	for _, l := range lists {
		sh.width += l.width()
		if f.Header != "" {
			sh.names = append(sh.names, l.names...)
			sh.names = append(sh.names, make([]string, l.width()-len(l.names))...) // a range has none
		}
		if len(l.first.values) > 0 {
			sh.origins = append(sh.origins, fmt.Sprintf("%s of %s is %.80q", l.in.place(l.first.at), l.name, l.first.text))
		}
	}
	sh.width *= f.rowsPerTask()
	sh.several = sh.width > 1 || f.Colsep != ""
	sh.gathered = sh.several && f.PerTask != nil && !f.dropsInputs()
	if f.dropsInputs() {
		sh.width, sh.names = 0, slices.Clip(sh.names[:0])
	}
	return sh
}

// hasColumn takes a placeholder's number, which counts from the end if it is negative.
func (sh shape) hasColumn(number string) bool {
	n, err := strconv.Atoi(number)
	return err == nil && n != 0 && -sh.width <= n && n <= sh.width
}

func (sh shape) describeWidth() string {
	switch {
	case sh.width == 0:
		return "-N 0 gives a task none; leave it out"
	case len(sh.origins) > 0:
		return fmt.Sprintf("a task has only %d: %s; check --colsep, and delete any title", sh.width, strings.Join(sh.origins, ", and "))
	case sh.width == 1:
		return "a task has only one; write {} for the input, add a list with :::, or divide lines with --colsep"
	}
	return fmt.Sprintf("a task has only %d; count from 1", sh.width)
}

func (sh shape) describeNames() string {
	if len(sh.origins) == 0 || sh.width == 0 {
		return "a range has no name, and -N 0 gives a task no column"
	}
	return strings.Join(sh.origins, ", and ") + "; check the spelling and --colsep, and delete any title"
}
