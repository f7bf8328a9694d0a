package examples_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestGuideQuotesCodeThatCompiles(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	unindented := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	code := read("example_test.go")
	programs, _ := filepath.Glob("*/*.go")
	for _, path := range programs {
		code += read(path)
	}
	code = unindented(code)
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../docs/embedding.md"), -1)
	if len(snippets) == 0 {
		t.Fatal("the guide has no snippets")
	}
	for _, snippet := range snippets {
		if !strings.Contains(code, unindented(snippet[1])) {
			t.Errorf("no example has this:\n%s", snippet[1])
		}
	}
}
