package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	checkout = must(filepath.Abs("../.."))
	tree     = os.DirFS(checkout)
)

func read(path string) string { return string(must(fs.ReadFile(tree, path))) }

func pages() []string { return append(must(fs.Glob(tree, "docs/*.md")), "README.md") }

// block is a piece of fenced code in a page.
type block struct {
	line           int
	language, text string
	markers        []marker
	output         string // the text block that comes right after it
}

// marker is a comment before a block, which tells the tests how to treat it. docs/code.md lists them.
type marker struct{ verb, rest string }

var (
	blockSyntax  = regexp.MustCompile("(?ms)^ *<!-- (given|file|not run|run by|exits 1):\\s(.*?)\\s*-->|^( *)```(\\w*)\n(.*?)^ *```$")
	onlyComments = regexp.MustCompile(`^(?s:\s|<!--.*?-->)*$`)
)

func blocksOf(t *testing.T, page string) (blocks []block) {
	text := read(page)
	var markers []marker
	lastEnd := 0
	for _, at := range blockSyntax.FindAllStringSubmatchIndex(text, -1) {
		group := func(n int) string { return text[at[2*n]:at[2*n+1]] }
		if at[2] >= 0 {
			markers = append(markers, marker{group(1), group(2)})
			continue
		}
		b := block{line: 1 + strings.Count(text[:at[0]], "\n"), language: group(4), markers: markers}
		for line := range strings.Lines(group(5)) {
			b.text += strings.TrimPrefix(line, group(3))
		}
		switch {
		case b.language == "":
			t.Errorf("%s:%d: the block names no language; write sh for commands, or text", page, b.line)
		case b.language == "text" && len(blocks) > 0 && onlyComments.MatchString(text[lastEnd:at[0]]):
			blocks[len(blocks)-1].output = b.text
		default:
			blocks = append(blocks, b)
		}
		markers, lastEnd = nil, at[1]
	}
	return blocks
}
