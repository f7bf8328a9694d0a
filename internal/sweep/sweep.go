package sweep

import (
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/harrier-sched/harrier/internal/job"
)

// Input is what one task is given.
type Input struct {
	Number int    // its position, from 1
	Key    string // stands for it in a joblog: its one value, its values quoted for a shell, or its block's digest
	Values []string
	Block  []byte // with --pipe
	Line   int    // of the stream, at which the block starts
}

// Size is about the memory that the input takes.
func (in *Input) Size() int {
	const perValue = 16
	return len(in.Key) + perValue*len(in.Values) + len(in.Block)
}

// Sweep is a command with its inputs.
type Sweep struct {
	Words   []string // the command as it was written; empty if each input is a command
	Env     []string
	Count   int      // of the inputs; zero unless it is known in advance
	Absent  bool     // there are no inputs, and the command runs once
	Several bool     // an input may have more values than one
	Remarks []string // about inputs that will not be used

	flags      *Flags
	separator  *separator // of --colsep
	lists      []*list
	groups     []group
	cutter     *cutter // with --pipe, in place of the groups
	empty      bool    // some list is, so nothing runs
	files      []*os.File
	readsStdin bool
	template   *template
}

// Open takes the words of a command line that follow its flags. It reads headers and all lists
// but the first, so it may wait. Every error of this package has the code job.Invalid.
func Open(f *Flags, words []Word, stdin io.Reader) (*Sweep, error) {
	s := &Sweep{flags: f}
	if err := s.open(words, stdin); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sweep) open(words []Word, stdin io.Reader) (err error) {
	f := s.flags
	if err := f.check(); err != nil {
		return err
	}
	if s.Env, err = f.environment(); err != nil {
		return err
	}
	if f.Colsep != "" {
		if s.separator, err = newSeparator(f.Colsep); err != nil {
			return err
		}
	}
	s.Words, words = cut(words)
	s.Absent = len(words)+len(f.ArgFile)+len(f.Range) == 0 && isTerminal(stdin)
	switch {
	case len(s.Words) > 0 && s.Words[0] == "", len(s.Words) == 0 && (s.Absent || f.Pipe || f.dropsInputs() || len(f.Range) > 0):
		return invalid("there is no command to run; write it like: harrier run -- gzip ::: a.txt b.txt")
	case s.Absent && (f.Pipe || f.Colsep != "" || f.Header != "" || f.PerTask != nil):
		return invalid("there are no inputs; pipe them in, or give them after the command, as ::: a b or :::: FILE")
	case s.Absent:
		s.Count = 1
		s.template, err = s.literalTemplate()
		return err
	}
	if err := s.gatherLists(words, stdin); err != nil {
		return err
	}
	if len(s.lists) == 0 {
		_ = s.addFile("", "-", stdin) // it fails only for a path, or the second time
	}
	if f.Pipe {
		if s.cutter, err = newCutter(f, s.lists); err == nil {
			s.template, err = s.newTemplate(shape{piped: true})
		}
		return err
	}
	return s.openLists()
}

func (s *Sweep) openLists() (err error) {
	if err := s.beginLists(); err != nil {
		return err
	}
	sh := shapeOf(s.flags, s.lists)
	s.Several = sh.several
	for _, l := range s.lists {
		s.empty = s.empty || l.width() == 0
	}
	if s.empty { // there are no columns to check the placeholders against
		s.template, err = s.literalTemplate()
	} else {
		s.template, err = s.newTemplate(sh)
	}
	if err != nil {
		return err
	}
	return s.surveyLists()
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Close closes the files of the lists.
func (s *Sweep) Close() {
	for _, file := range s.files {
		file.Close()
	}
}

// Each reads the inputs, and stops at the first error. It may be called once.
func (s *Sweep) Each(visit func(Input) error) error {
	switch {
	case s.Absent:
		return visit(Input{Number: 1, Values: []string{""}})
	case s.cutter != nil:
		return s.cutter.each(visit)
	case s.empty:
		return nil
	}
	return s.eachCombination(visit)
}

// Command is that of an input's task. Slot is the value of {%}.
func (s *Sweep) Command(in Input, slot int) (*job.Command, error) {
	c, err := s.template.command(s.filling(in, slot))
	if err == nil {
		c.Env, c.Stdin = s.Env, in.Block
	}
	return c, err
}

func (s *Sweep) filling(in Input, slot int) filling {
	if s.flags.dropsInputs() {
		in.Values = nil
	} else if s.flags.MovesFiles() {
		in.Values = s.template.paths.localise(in.Values)
	}
	return filling{Input: in, slot: slot}
}

// Title is the command as a list of jobs shows it.
func (s *Sweep) Title() string {
	if len(s.Words) == 0 {
		return "the commands of " + job.Shorten(s.lists[0].name, job.MaxName/2)
	}
	return job.Shorten(strings.Join(s.Words, " "), job.MaxName)
}

// UsesNumber reports whether a task's command depends on its input's position.
func (s *Sweep) UsesNumber() bool {
	return s.template.has(func(p placeholder) bool { return p.form == inputNumber })
}

// UsesSlot reports whether the command has a {%}.
func (s *Sweep) UsesSlot() bool {
	return s.template.has(func(p placeholder) bool { return p.form == slotNumber })
}

// Layout is what decides how inputs become tasks, apart from the inputs themselves: flags, and words
// that follow the command. A joblog records it. For one plain list it is empty.
func (s *Sweep) Layout() (flags, after []string) {
	f := s.flags
	if f.PerTask != nil {
		flags = append(flags, "-N", strconv.Itoa(*f.PerTask))
	}
	if c := s.cutter; c != nil {
		if flags = append(flags, "--pipe"); c.lines == 0 {
			flags = append(flags, "--block", strconv.Itoa(c.size))
		}
		if c.headerLines > 0 {
			flags = append(flags, "--header", strconv.Itoa(c.headerLines))
		}
		if f.Null {
			flags = append(flags, "-0")
		}
		return flags, nil
	}
	if f.Colsep != "" {
		flags = append(flags, "--colsep", f.Colsep)
	}
	if f.Header != "" {
		flags = append(flags, "--header", ":")
	}
	if len(s.lists) > 1 || f.Header != "" {
		for _, l := range s.lists {
			after = append(append(append(after, ":::"), l.names...), "...")
		}
	}
	return flags, after
}
