package e2e

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/httpapi"
)

// files are those of the checkout whose names end so.
func files(suffix string) (paths []string) {
	must(0, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || path == "dist"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestPagesNameTestsAndScriptsThatExist(t *testing.T) {
	declaration := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	existing := files(".sh")
	for _, path := range files("_test.go") {
		for _, match := range declaration.FindAllStringSubmatch(read(path), -1) {
			existing = append(existing, match[1])
		}
	}
	mention := regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w*)`|(scripts/[\\w/-]+\\.sh)")
	if !mention.MatchString(read("docs/guarantees.md")) {
		t.Error("the guarantees name no test")
	}
	for _, page := range pages() {
		for _, match := range mention.FindAllStringSubmatch(read(page), -1) {
			if name := match[1] + match[2]; !slices.Contains(existing, name) {
				t.Errorf("%s names %s, which does not exist", page, name)
			}
		}
	}
}

// A snippet may leave out spacing, and the examples' calls of check.
func TestPagesQuoteGoFromTheExamples(t *testing.T) {
	plain := func(code string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(code, "check(err)", "")), " ")
	}
	var examples string
	for _, file := range files(".go") {
		if strings.HasPrefix(file, "examples/") || path.Base(file) == "example_test.go" {
			examples += plain(read(file))
		}
	}
	snippets := 0
	for _, page := range pages() {
		for _, b := range blocksOf(t, page) {
			if b.language != "go" {
				continue
			}
			if snippets++; !strings.Contains(examples, plain(b.text)) {
				t.Errorf("%s:%d: nothing in examples, or in an example_test.go, has this:\n%s", page, b.line, b.text)
			}
		}
	}
	if snippets == 0 {
		t.Error("no page has a snippet")
	}
}

func TestPagesShowJobsThatParse(t *testing.T) {
	for _, page := range pages() {
		for _, b := range blocksOf(t, page) {
			if b.language == "json" && strings.Contains(b.text, `"tasks": [`) {
				if _, _, err := httpapi.ParseJob([]byte(b.text)); err != nil {
					t.Errorf("%s:%d: %v", page, b.line, err)
				}
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	code, punctuation := regexp.MustCompile("(?ms)^ *```.*?^ *```"), regexp.MustCompile(`[^\w -]`)
	prose := func(page string) string { return code.ReplaceAllString(read(page), "") }
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchor := path.Join(path.Dir(page), cmp.Or(match[1], path.Base(page))), match[2]
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(title[1], "")), " ", "-") == anchor
			}
			if _, err := fs.Stat(tree, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(target), -1), isAnchor) {
				t.Errorf("%s links to #%s, which %s lacks", page, anchor, target)
			}
		}
	}
}
