package e2e

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/harrier-sched/harrier"

func pythonPromises(u *user) []string {
	python := u.need("python3")
	sources := must(filepath.Glob("../../python/harrier/*.py"))
	dependOn(append(sources, "testdata/python_api.py")...)
	got := u.finish(exec.Command(python, append([]string{"testdata/python_api.py"}, sources...)...))
	if got.status != 0 {
		u.Fatal(got.stderr)
	}
	return lines(got.stdout)
}

// dependOn voids the cached test result when files change that only another process reads.
func dependOn(paths ...string) {
	for _, path := range paths {
		must(os.Stat(path))
	}
}

func goPromises(u *user) []string {
	got := u.finish(exec.Command("go", "list", "-export", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.Export}}\t{{.Dir}}", module+"/..."))
	if got.status != 0 {
		u.Fatal(got.stderr)
	}
	compiled := map[string]string{}
	for _, line := range lines(got.stdout) {
		if f := strings.Split(line, "\t"); f[1] != "main" && f[2] != "" && !isInternal(f[0]) {
			compiled[f[0]] = f[2]
			dependOn(must(filepath.Glob(filepath.Join(f[3], "*.go")))...)
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	api := goAPI{listed: map[*types.TypeName]bool{}}
	for path := range compiled {
		scope := must(packages.Import(path)).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				api.object(scope.Lookup(name))
			}
		}
	}
	return api.promises
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

type goAPI struct {
	promises []string
	listed   map[*types.TypeName]bool
}

func (a *goAPI) promise(format string, args ...any) {
	a.promises = append(a.promises, fmt.Sprintf(format, args...))
}

func (a *goAPI) object(object types.Object) {
	name := object.Pkg().Name() + "." + object.Name()
	switch o := object.(type) {
	case *types.Const:
		a.promise("%s const %s = %s", name, a.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		a.promise("%s var %s", name, a.spell(o.Type()))
	case *types.Func:
		a.promise("%s %s", name, a.spell(o.Type()))
	case *types.TypeName:
		if o.IsAlias() {
			a.promise("%s = %s", name, a.spell(types.Unalias(o.Type())))
		} else {
			a.named(o.Type().(*types.Named))
		}
	}
}

func (a *goAPI) named(t *types.Named) {
	if a.listed[t.Obj()] {
		return
	}
	a.listed[t.Obj()] = true
	name := types.TypeString(t, (*types.Package).Name)
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		a.promise("%s struct", name)
		a.fields(name, shape)
	case *types.Interface:
		// A further method would break whoever implements it.
		a.promise("%s interface, %s", name, implementers(shape))
	default:
		a.promise("%s type %s", name, a.spell(shape))
	}
	// A value's method is listed for the pointer too, so moving one from pointer to value only adds a line.
	for receiver, of := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				a.promise("%s.%s %s %s", name, method.Obj().Name(), receiver, a.spell(method.Type()))
			}
		}
	}
}

func (a *goAPI) fields(owner string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if field.Exported() {
			a.promise("%s.%s field %s", owner, field.Name(), strings.TrimSpace(a.spell(field.Type())+" "+s.Tag(i)))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.fields(owner, inner)
		}
	}
}

func implementers(i *types.Interface) string {
	for method := range i.Methods() {
		if !method.Exported() {
			return "sealed"
		}
	}
	return fmt.Sprintf("open, of %d methods", i.NumMethods())
}

// spell writes a type as Go does, without the names of parameters, on which no caller depends.
func (a *goAPI) spell(t types.Type) string {
	a.reach(t)
	text := types.TypeString(t, (*types.Package).Name)
	if f, ok := t.(*types.Signature); ok && f.TypeParams().Len() > 0 {
		generic := text[:strings.Index(text, "](")+1]
		return generic + strings.TrimPrefix(a.spell(types.NewSignatureType(nil, nil, nil, f.Params(), f.Results(), f.Variadic())), "func")
	}
	expression, err := parser.ParseExpr(text)
	if err != nil {
		return text // an untyped constant's
	}
	ast.Inspect(expression, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{f.Params, f.Results} {
				for i := 0; list != nil && i < len(list.List); i++ {
					list.List[i].Names = nil
				}
			}
		}
		return true
	})
	return types.ExprString(expression)
}

// reach lists the module's types that t mentions: an internal one is as much a promise as any.
func (a *goAPI) reach(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if p := t.Obj().Pkg(); p != nil && strings.HasPrefix(p.Path(), module) {
			a.named(t.Origin())
		}
		for argument := range t.TypeArgs().Types() {
			a.reach(argument)
		}
	case *types.Signature:
		a.reach(t.Params())
		a.reach(t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			a.reach(v.Type())
		}
	case *types.Map:
		a.reach(t.Key())
		a.reach(t.Elem())
	case interface{ Elem() types.Type }:
		a.reach(t.Elem())
	}
}
