package sweep

import (
	"strconv"
	"strings"
)

// placeholder stands for a part of the input. The zero value is none.
type placeholder struct {
	form   string // its shortest spelling without a column, such as "{/}"
	column int    // from 1, or from -1 for the last; 0 for all of them
}

const (
	wholeValue  = "{}"
	inputNumber = "{#}"
	slotNumber  = "{%}"
)

// filling is all that placeholders stand for.
type filling struct {
	Input
	slot  int
	quote func(string) string // is applied to each value, unless it is nil
}

func (p placeholder) isSet() bool      { return p.form != "" }
func (p placeholder) isNumbered() bool { return p.column != 0 }
func (p placeholder) isCounter() bool  { return p.form == inputNumber || p.form == slotNumber }

// isAll is true of those that stand for each of an input's values.
func (p placeholder) isAll() bool { return p.isSet() && !p.isNumbered() && !p.isCounter() }

// values is empty for a column that the last task of -N lacks.
func (p placeholder) values(f filling) []string {
	chosen := f.Values
	switch n := len(chosen); {
	case p.form == inputNumber:
		return []string{strconv.Itoa(f.Number)}
	case p.form == slotNumber:
		return []string{strconv.Itoa(f.slot)}
	case !p.isSet(), p.column > n, p.column < -n:
		return nil
	case p.column > 0:
		chosen = chosen[p.column-1:][:1]
	case p.column < 0:
		chosen = chosen[n+p.column:][:1]
	}
	if p.form == wholeValue && f.quote == nil {
		return chosen
	}
	parts := make([]string, len(chosen))
	for i, value := range chosen {
		if parts[i] = p.part(value); f.quote != nil {
			parts[i] = f.quote(parts[i])
		}
	}
	return parts
}

func (p placeholder) part(value string) string {
	switch p.form {
	case "{.}":
		return dropExtension(value)
	case "{/}":
		return baseName(value)
	case "{//}":
		return dirName(value)
	case "{/.}":
		return dropExtension(baseName(value))
	}
	return value
}

// These follow GNU parallel. Package path would clean the input, and differs on a final slash.

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func dropExtension(path string) string {
	if dot := strings.LastIndexByte(path, '.'); dot > strings.LastIndexByte(path, '/') {
		return path[:dot]
	}
	return path
}

func dirName(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if dir := strings.TrimRight(strings.TrimSuffix(trimmed, baseName(trimmed)), "/"); dir != "" {
		return dir
	}
	if strings.HasPrefix(path, "/") {
		return "/"
	}
	return "."
}
