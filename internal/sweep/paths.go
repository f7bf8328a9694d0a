package sweep

import (
	"path"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/files"
)

// Paths is what --send and --return name, for a whole job or for one task.
type Paths struct {
	Send   []files.Name
	Return []string // patterns
}

// pathPatterns is the words of --send and --return: those that are the same for every task, and the others.
type pathPatterns struct {
	common       Paths
	sends, backs []pattern
}

// MovesFiles reports whether the tasks run in folders of their own.
func (f *Flags) MovesFiles() bool { return len(f.Send)+len(f.Return) > 0 }

// parsePaths takes nil braces if there is no input to put in the words.
func (t *template) parsePaths(f *Flags, b *braces, command []string) (err error) {
	p := &t.paths
	var sends []string
	if sends, p.sends, err = parsePathWords(b, "--send", f.Send); err != nil {
		return err
	}
	if p.common.Return, p.backs, err = parsePathWords(b, "--return", f.Return); err != nil {
		return err
	}
	for _, name := range sends {
		// On this machine the command would still find it, and so work until it is given --addr.
		if near, within := files.Within(".", name); within && path.IsAbs(name) && strings.Contains(strings.Join(command, " "), name) {
			return invalid("--send: a task finds %s in its own folder, as ./%s; write that in the command too", files.Show(name), near)
		}
		p.common.Send = append(p.common.Send, files.Typed(name))
	}
	for _, pattern := range p.common.Return {
		if err := files.CheckPattern(pattern); err != nil {
			return invalid("--return: %v", err)
		}
	}
	return nil
}

func parsePathWords(b *braces, flag string, words []Word) (fixed []string, varying []pattern, err error) {
	for _, word := range words {
		parsed := literals(string(word))
		if b != nil {
			if parsed, err = parseWords(b, string(word)); err != nil {
				return nil, nil, invalid("%s: %v", flag, err)
			}
		}
		switch p := parsed[0]; {
		case word == "":
			return nil, nil, invalid("%s: the path is empty; name a file or a folder", flag)
		case !p.has(placeholder.isSet):
			fixed = append(fixed, string(word))
		case b.several && !b.gathered && p.has(placeholder.isAll) && (len(p) > 2 || p.text() != ""):
			return nil, nil, invalid("%s: a task has several values, so %.60q is not one path; pick a value by its number, as in {1}", flag, word)
		default:
			varying = append(varying, p)
		}
	}
	return fixed, varying, nil
}

// text is what was written around the placeholders.
func (p pattern) text() (text string) {
	for _, piece := range p {
		text += piece.text
	}
	return text
}

// CommonPaths is those of every task.
func (s *Sweep) CommonPaths() Paths { return s.template.paths.common }

// Paths is those of an input's task alone. Wildcards count only where they were written, never in an input.
func (s *Sweep) Paths(in Input, slot int) (own Paths, err error) {
	p := &s.template.paths
	if len(p.sends)+len(p.backs) == 0 {
		return own, nil
	}
	plain := s.filling(in, slot)
	quoted := plain
	quoted.quote = files.QuotePattern
	for _, word := range p.sends {
		patterns := word.paths(quoted)
		for i, path := range word.paths(plain) {
			name := files.Name{Path: path}
			if files.HasWildcard(word.text()) {
				name.Pattern = patterns[i]
			}
			own.Send = append(own.Send, name)
		}
	}
	for _, word := range p.backs {
		own.Return = append(own.Return, word.paths(quoted)...)
	}
	for _, pattern := range own.Return {
		if err := files.CheckPattern(pattern); err != nil {
			return own, invalid("--return: %v", err)
		}
	}
	return own, nil
}

// paths is none if the word picks a value that the last task of -N lacks.
func (p pattern) paths(f filling) []string {
	switch {
	case p.has(func(hole placeholder) bool { return hole.isSet() && len(hole.values(f)) == 0 }):
		return nil
	case p.has(placeholder.isAll):
		return p.appendForEach(nil, f)
	}
	return p.appendWords(nil, f)
}

// localise gives relative names to those values that are paths of files, such as find "$PWD" prints. The command
// needs the names that they have in its own folder.
func (p *pathPatterns) localise(values []string) []string {
	for i, value := range values {
		if !path.IsAbs(value) && !strings.Contains("/"+value+"/", "/../") || !p.startsWithValue(i+1, len(values)) {
			continue
		}
		if near, within := files.Within(".", value); within {
			values = slices.Clone(values)
			values[i] = "./" + near
		}
	}
	return values
}

// startsWithValue reports whether some path starts with the folder of a column's value.
func (p *pathPatterns) startsWithValue(column, columns int) bool {
	return slices.ContainsFunc(slices.Concat(p.sends, p.backs), func(word pattern) bool {
		hole := word[0].hole
		return word[0].text == "" && slices.Contains([]string{wholeValue, "{.}", "{//}"}, hole.form) &&
			slices.Contains([]int{0, column, column - columns - 1}, hole.column)
	})
}
