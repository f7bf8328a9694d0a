"""Prints the Python package's promises, given its files. It only parses them, so it needs no other package."""

import ast
import pathlib
import sys


def is_public(name):
    return not name.startswith("_") or name == "__init__"


def function(name, node):
    if any(ast.unparse(decorator) == "property" for decorator in node.decorator_list):
        print(name, "attribute")
        return
    args = node.args
    positional = args.posonlyargs + args.args
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    required = []
    for place, (arg, default) in enumerate(zip(positional + args.kwonlyargs, defaults)):
        if arg in args.args + args.kwonlyargs and arg.arg != "self":
            print(name, "takes", arg.arg, "by name")
        if arg in positional and arg.arg != "self":
            print(name, "takes", arg.arg, "in place", place)
        if default:
            print(name, "defaults", arg.arg, "to", ast.unparse(default))
        elif arg.arg != "self":
            required.append(arg.arg)
    for stars, rest in ("*", args.vararg), ("**", args.kwarg):
        if rest:
            print(name, "takes", stars)
    print(name, "requires", ", ".join(required) or "nothing")


def definition(name, node):
    if isinstance(node, ast.FunctionDef):
        return function(name, node)
    for base in node.bases or [ast.Name("object")]:
        print(name, "extends", ast.unparse(base))
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and is_public(member.name):
            function(f"{name}.{member.name}", member)
    for inner in ast.walk(node):
        is_set = isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Store)
        if is_set and ast.unparse(inner.value) == "self" and is_public(inner.attr):
            print(f"{name}.{inner.attr}", "attribute")


modules = {path.stem: ast.parse(path.read_bytes()).body for path in map(pathlib.Path, sys.argv[1:])}
exported = next(
    ast.literal_eval(node.value)
    for node in modules["__init__"]
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
)
for name in exported:
    print(f"harrier.{name}")
for module, body in modules.items():
    if not module.startswith("_"):
        print(f"harrier.{module}", "module")
    for node in body:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)) and node.name in exported:
            definition(f"harrier.{node.name}", node)
