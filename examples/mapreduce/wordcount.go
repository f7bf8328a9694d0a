package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

var wordCount = define("wordcount", program[int64]{read: readWords, merge: func(a, b int64) int64 { return a + b }})

// readWords emits each run of bytes between ASCII white space.
func readWords(file io.Reader, _ options, emit func(string, int64)) error {
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadString('\n')
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }) {
			emit(word, 1)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func writeCounts(out io.Writer, counts map[string]int64) error {
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		if _, err := fmt.Fprintf(out, "%7d %s\n", counts[word], word); err != nil {
			return err
		}
	}
	return nil
}
