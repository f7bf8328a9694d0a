package run

import (
	"strconv"
	"strings"
)

// placeholder stands for a part of the input. Its value is its shortest spelling, such as "{/}".
type placeholder string

const (
	wholeInput  placeholder = "{}"
	inputNumber placeholder = "{#}"
)

func (p placeholder) value(input string, number int) string {
	switch p {
	case "{.}":
		return dropExtension(input)
	case "{/}":
		return baseName(input)
	case "{//}":
		return dirName(input)
	case "{/.}":
		return dropExtension(baseName(input))
	case inputNumber:
		return strconv.Itoa(number)
	}
	return input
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
