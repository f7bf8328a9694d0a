package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputsOverwriteNeitherInputsNorEachOther(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("input", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("input", "link.svg"); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"./a.svg": "the same file", "link.svg": "also an input"} {
		err := CheckOutputs([]string{"", "input"}, Output{"--plot", "a.svg"}, Output{"--report", path})
		if exitStatus(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if err := CheckOutputs([]string{"", "input"}, Output{"--plot", "a.svg"}, Output{"--report", "b.svg"}, Output{}, Output{}); err != nil {
		t.Error(err)
	}
}

func TestWriteKeepsModesAndLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("file", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("file", "link"); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"file", "link"} {
		err := Output{"--plot", path}.Write([]byte(path))
		text, _ := os.ReadFile("file")
		info, _ := os.Stat("file")
		if err != nil || string(text) != path || info.Mode() != 0o600 {
			t.Errorf("%s: got %q with mode %v, %v", path, text, info.Mode(), err)
		}
	}
	if left, _ := filepath.Glob("*"); len(left) != 2 {
		t.Errorf("the folder holds %v", left)
	}
}
