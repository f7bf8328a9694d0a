package core

import (
	"go/ast"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

// jobTag is the one field of a type with state of its own that is meant for another package: it is the shell's.
const jobTag = "core/owner.Job.Tag"

// The compiler keeps other packages from unexported fields. This keeps them from changing the exported ones.
func TestNoPackageWritesAnothersFields(t *testing.T) {
	own, positions := ownPackages(t), token.NewFileSet()
	all, _ := packages()
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(all[path].Export) })}
	writes := 0
	for path, p := range own {
		if !slices.ContainsFunc(p.Deps, func(dep string) bool { return room(dep) != "" }) {
			continue
		}
		files, info := p.parse(t, positions), &types.Info{Selections: map[*ast.SelectorExpr]*types.Selection{}}
		if _, err := config.Check(path, positions, files, info); err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			for _, target := range written(file) {
				for _, f := range fieldsOn(target, info) {
					owner := f.field.Pkg().Path()
					if owner == path || room(owner) == "" {
						continue
					}
					writes++
					if name := room(owner) + "." + f.of.Obj().Name() + "." + f.field.Name(); !plainValue(f.of) && name != jobTag {
						t.Errorf("%s writes %s", positions.Position(target.Pos()), name)
					}
				}
			}
		}
	}
	if writes == 0 {
		t.Error("not even the writes to messages were found")
	}
}

// plainValue is true of a message, and of a struct that hides nothing and has no method that could change it.
func plainValue(t *types.Named) bool {
	if room(t.Obj().Pkg().Path()) == "core/proto" || strings.HasSuffix(t.Obj().Name(), "Config") {
		return true
	}
	for field := range t.Underlying().(*types.Struct).Fields() {
		if !field.Exported() {
			return false
		}
	}
	for method := range t.Methods() {
		_, byPointer := method.Signature().Recv().Type().(*types.Pointer)
		if byPointer && !strings.Contains(strings.ToLower(method.Name()), "msg") { // the codec does not count
			return false
		}
	}
	return true
}

// written is what a file assigns to, counts up or down, or empties.
func written(file *ast.File) (targets []ast.Expr) {
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = append(targets, n.Lhs...)
		case *ast.IncDecStmt:
			targets = append(targets, n.X)
		case *ast.CallExpr:
			if f, ok := n.Fun.(*ast.Ident); ok && (f.Name == "delete" || f.Name == "clear") {
				targets = append(targets, n.Args[0])
			}
		}
	}
	return targets
}

type fieldOf struct {
	field *types.Var
	of    *types.Named
}

// fieldsOn is the fields that an expression goes through.
func fieldsOn(e ast.Expr, info *types.Info) (fields []fieldOf) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return fieldsOn(e.X, info)
	case *ast.StarExpr:
		return fieldsOn(e.X, info)
	case *ast.IndexExpr:
		return fieldsOn(e.X, info)
	case *ast.SelectorExpr:
		s := info.Selections[e]
		if s == nil {
			return nil
		}
		of := s.Recv()
		for _, index := range s.Index() { // several, if the field is promoted
			if pointer, ok := of.Underlying().(*types.Pointer); ok {
				of = pointer.Elem()
			}
			field := of.Underlying().(*types.Struct).Field(index)
			if named, ok := types.Unalias(of).(*types.Named); ok {
				fields = append(fields, fieldOf{field, named})
			}
			of = field.Type()
		}
		return append(fields, fieldsOn(e.X, info)...)
	}
	return nil
}
