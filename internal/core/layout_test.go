package core

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/harrier-sched/harrier"

// layers lists the packages from the bottom. None may depend on one in its own layer or above.
var layers = [][]string{{"probe", "hybrid"}, {"internal/core"}, {"internal/node"}, {"."}, {"bench"}, {"cmd"}}

var (
	purePackages = []string{"probe", "hybrid", "internal/core/proto", "internal/core/ledger", "internal/core/worker", "internal/core/owner", "internal/core/central", "internal/reuse", "internal/pq", "internal/job", "internal/plan"}
	// pureImports is what they may import besides each other: no lock, socket, file or logger.
	pureImports = []string{
		"bytes", "cmp", "container/heap", "crypto/sha256", "errors", "fmt", "iter", "maps", "math", "math/bits", "math/rand/v2", "slices", "sort",
		"strconv", "strings", "time", "unicode", "unicode/utf8", "github.com/tinylib/msgp/msgp", "github.com/dustin/go-humanize",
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

// dependencies is all that each package of the module imports, directly or not.
func dependencies(t *testing.T) map[string][]string {
	list := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = "../.."
	output, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	if !slices.Contains(all[module], module+"/internal/core/owner") {
		t.Fatalf("go list does not show %s to use the cores", module)
	}
	return all
}

func TestImportsRunOneWay(t *testing.T) {
	all := dependencies(t)
	for pkg, deps := range all {
		name, layer := layerOf(pkg)
		for _, dep := range deps {
			if depName, depLayer := layerOf(dep); layer >= 0 && depLayer >= layer && depName != name {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
	for _, dep := range all[module] {
		for _, unwanted := range []string{"github.com/alecthomas/kong", "github.com/vbauerster/", "gonum.org/", module + "/internal/cli/", module + "/internal/run/"} {
			if strings.HasPrefix(dep+"/", unwanted) {
				t.Errorf("importing harrier pulls in %s", dep)
			}
		}
	}
}

func TestPurePackages(t *testing.T) {
	for _, dir := range purePackages {
		paths, err := filepath.Glob(filepath.Join("../..", dir, "*.go"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no source: %v", dir, err)
		}
		for _, source := range paths {
			if !strings.HasSuffix(source, "_test.go") {
				checkPure(t, source)
			}
		}
	}
}

func checkPure(t *testing.T, source string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, source, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	imported := map[string]string{} // by the name that the file gives it
	for _, spec := range file.Imports {
		pkg, _ := strconv.Unquote(spec.Path.Value)
		if !slices.Contains(pureImports, pkg) && !slices.Contains(purePackages, strings.TrimPrefix(pkg, module+"/")) {
			t.Errorf("%s imports %s", source, pkg)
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
