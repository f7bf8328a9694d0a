package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestGuaranteesNameTestsThatExist(t *testing.T) {
	const page = "docs/guarantees.md"
	root := os.DirFS("../..")
	declaration := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	exists := map[string]bool{}
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case strings.HasSuffix(path, "_test.go"):
			for _, match := range declaration.FindAllSubmatch(must(fs.ReadFile(root, path)), -1) {
				exists[string(match[1])] = true
			}
		}
		exists[path] = true
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`\b(?:Test|Fuzz)[A-Z]\w*|scripts/[\w-]+\.sh`).FindAllString(string(must(fs.ReadFile(root, page))), -1)
	if len(names) == 0 {
		t.Fatalf("%s names no test", page)
	}
	for _, name := range names {
		if !exists[name] {
			t.Errorf("%s names %s, which does not exist", page, name)
		}
	}
}
