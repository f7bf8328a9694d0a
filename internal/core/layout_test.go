package core

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/harrier-sched/harrier"

// layers lists the packages from the bottom. None may depend on one in its own layer or above.
var layers = [][]string{{"probe", "hybrid"}, {"internal/core"}, {"internal/node"}, {"."}, {"bench"}, {"cmd"}}

// mayImport is every package beneath internal/core and internal/node, and those of them that it may import.
var mayImport = map[string]string{
	"core":             "",
	"core/proto":       "",
	"core/moving":      "",
	"core/alloc":       "core/proto",
	"core/ledger":      "core/proto",
	"core/session":     "core/proto core/ledger",
	"core/fleet":       "core/proto core/moving",
	"core/timing":      "core/proto core/moving",
	"core/tenant":      "core/proto core/fleet",
	"core/product":     "core/proto core/fleet",
	"core/task":        "core/proto core/fleet core/ledger",
	"core/backlog":     "core/proto core/fleet core/tenant",
	"core/central":     "core/proto core/fleet core/moving",
	"core/forecast":    "core/proto core/fleet core/moving",
	"core/owner":       "core/proto core/fleet core/ledger core/timing core/tenant core/task core/backlog core/central core/forecast core/product",
	"core/worker/fair": "core/proto",
	"core/worker":      "core/proto core/worker/fair",

	"node/charter":   "core/proto",
	"node/settings":  "core/proto node/charter",
	"node/daemon":    "core/proto core/ledger core/session",
	"node/keeper":    "node/daemon node/will",
	"node/archive":   "core/proto core/ledger",
	"node/will":      "core/proto core/ledger",
	"node/results":   "core/proto core/ledger core/owner node/daemon node/keeper node/archive node/will",
	"node/scheduler": "core/proto core/ledger core/session core/owner core/central node/daemon node/charter node/settings node/keeper node/archive node/will node/results",
	"node/worker":    "core/proto core/session core/worker node/daemon node/settings",
	"node/nodetest":  "node/settings",
	"node":           "node/daemon node/settings node/scheduler node/worker",
}

var (
	// purePackages also stands for the packages beneath each.
	purePackages = []string{"probe", "hybrid", "internal/core", "internal/backoff", "internal/reuse", "internal/pq", "internal/job", "internal/plan"}
	// pureImports is what they may import besides each other: no lock, socket, file or logger.
	pureImports = []string{
		"bytes", "cmp", "container/heap", "crypto/sha256", "encoding/hex", "errors", "fmt", "hash/maphash", "iter", "maps", "math", "math/bits", "math/rand/v2", "slices", "sort",
		"strconv", "strings", "time", "unicode", "unicode/utf8", "github.com/tinylib/msgp/msgp", "github.com/dustin/go-humanize",
		"github.com/klauspost/compress/s2", "github.com/cespare/xxhash/v2",
	}
	clockReaders = []string{"Now", "Since", "Until", "After", "AfterFunc", "Sleep", "Tick", "NewTimer", "NewTicker"}
)

func layerOf(pkg string) (name string, layer int) {
	dir := "."
	if pkg != module {
		var ours bool
		if dir, ours = strings.CutPrefix(pkg, module+"/"); !ours {
			return "", -1
		}
	}
	for layer, names := range layers {
		for _, name := range names {
			if dir == name || strings.HasPrefix(dir, name+"/") {
				return name, layer
			}
		}
	}
	return "", -1
}

// listed is a package as `go list` gives it.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles, Imports, Deps  []string
}

// packages is those of the module, and all that they depend on.
var packages = sync.OnceValues(func() (map[string]listed, error) {
	list := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles,Imports,Deps", "./...")
	list.Dir, list.Stderr = "../..", os.Stderr
	output, err := list.Output()
	all := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		var p listed
		err = decoder.Decode(&p)
		all[p.ImportPath] = p
	}
	return all, err
})

func ownPackages(t *testing.T) map[string]listed {
	all, err := packages()
	if err != nil || !slices.Contains(all[module].Deps, module+"/internal/core/owner") {
		t.Fatalf("go list does not show %s to use the cores: %v", module, err)
	}
	own := maps.Clone(all)
	maps.DeleteFunc(own, func(path string, _ listed) bool { return !within(path, module) })
	return own
}

func within(path, top string) bool { return path == top || strings.HasPrefix(path, top+"/") }

// room is the name of a package beneath internal/core or internal/node, and empty for any other.
func room(path string) string {
	if name := strings.TrimPrefix(path, module+"/internal/"); within(name, "core") || within(name, "node") {
		return name
	}
	return ""
}

func pure(path string) bool {
	return slices.ContainsFunc(purePackages, func(top string) bool { return within(path, module+"/"+top) })
}

func (p listed) parse(t *testing.T, positions *token.FileSet) (files []*ast.File) {
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func TestImportsRunOneWay(t *testing.T) {
	all := ownPackages(t)
	for pkg, p := range all {
		name, layer := layerOf(pkg)
		for _, dep := range p.Deps {
			if depName, depLayer := layerOf(dep); layer >= 0 && depLayer >= layer && depName != name {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
	for _, dep := range all[module].Deps {
		for _, unwanted := range []string{"github.com/alecthomas/kong", "github.com/vbauerster/", "gonum.org/", module + "/internal/cli/", module + "/internal/run/"} {
			if strings.HasPrefix(dep+"/", unwanted) {
				t.Errorf("importing harrier pulls in %s", dep)
			}
		}
	}
}

func TestCoreAndNodeImportOnlyWhatIsListed(t *testing.T) {
	for path, p := range ownPackages(t) {
		allowed, known := mayImport[room(path)]
		if room(path) != "" && !known {
			t.Errorf("add %s to mayImport", path)
		}
		for _, imported := range p.Imports {
			if known && room(imported) != "" && !slices.Contains(strings.Fields(allowed), room(imported)) {
				t.Errorf("%s imports %s", room(path), room(imported))
			}
		}
	}
}

func TestPurePackages(t *testing.T) {
	positions := token.NewFileSet()
	for path, p := range ownPackages(t) {
		if !pure(path) {
			continue
		}
		for _, file := range p.parse(t, positions) {
			checkPure(t, positions, file)
		}
	}
}

func checkPure(t *testing.T, positions *token.FileSet, file *ast.File) {
	imported := map[string]string{} // by the name that the file gives it
	for _, spec := range file.Imports {
		pkg, _ := strconv.Unquote(spec.Path.Value)
		if !slices.Contains(pureImports, pkg) && !pure(pkg) {
			t.Errorf("%s imports %s", positions.Position(spec.Pos()), pkg)
		}
		name := path.Base(strings.TrimSuffix(pkg, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imported[name] = pkg
	}
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.GoStmt:
			t.Errorf("%s starts a goroutine", positions.Position(n.Pos()))
		case *ast.SelectorExpr:
			if x, ok := n.X.(*ast.Ident); ok && impure(imported[x.Name], n.Sel.Name) {
				t.Errorf("%s uses %s.%s", positions.Position(n.Pos()), x.Name, n.Sel.Name)
			}
		}
	}
}

func impure(pkg, name string) bool {
	switch pkg {
	case "time":
		return slices.Contains(clockReaders, name)
	case "math/rand/v2":
		return name != "Rand" // a source is passed in
	case "fmt":
		return strings.HasPrefix(name, "Print") || strings.HasPrefix(name, "Scan")
	}
	return false
}
