package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/harrier-sched/harrier/internal/job"
)

// Size is a flag in bytes, written like 512MiB.
type Size int

func parse(name, description string, grammar any, args []string) (*kong.Context, error) {
	parser := kong.Must(grammar,
		kong.Name(name),
		kong.Description(description),
		kong.Vars{"version": VersionLine(name)},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110, NoExpandSubcommands: true}),
		kong.Help(printHelp),
		kong.WithHyphenPrefixedParameters(true), // --priority -1
		kong.IgnoreFields(otherCommands(grammar, args)...),
		mapper(job.ParseDuration),
		mapper(parseSize),
		kong.PostBuild(func(k *kong.Kong) error { bindVariables(k.Model.Node); return nil }),
	)
	if len(parser.Model.Children) > 0 && len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	chosen, err := parser.Parse(args)
	if err == nil {
		return chosen, forgetEmptyFlags(chosen)
	}
	if mistake, ok := errors.AsType[*kong.ParseError](err); ok {
		usage := name
		if mistake.Context != nil && mistake.Context.Selected() != nil {
			usage += " " + pathOf(mistake.Context.Selected())
		}
		return nil, job.Errorf(job.Invalid, "%v\nRun `%s --help` for usage.", err, usage)
	}
	return chosen, err
}

// otherCommands is a pattern for the grammar's commands that the arguments do not name, if they name one. Modelling
// those would double the time that a start takes. A command with the tag "wholeModel" gets them all the same.
// The pattern goes by the names of fields, so no command's may be that of a flag.
func otherCommands(grammar any, args []string) []string {
	root := reflect.TypeOf(grammar).Elem()
	var others []string
	var named bool
	for field := range root.Fields() {
		_, isCommand := field.Tag.Lookup("cmd")
		_, needsAll := field.Tag.Lookup("wholeModel")
		switch {
		case !isCommand:
		case len(args) > 0 && args[0] == cmp.Or(field.Tag.Get("name"), strings.ToLower(field.Name)):
			named = !needsAll
		default:
			others = append(others, field.Name)
		}
	}
	if !named || len(others) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(`^%s\.(%s)$`, root.Name(), strings.Join(others, "|"))}
}

// pathOf is the words that call a command, such as "token create". A default command needs none of its own.
func pathOf(command *kong.Node) string {
	if parent := command.Parent; parent != nil && parent.DefaultCmd == command {
		command = parent
	}
	return cmp.Or(command.Path(), command.Name)
}

// printHelp says so if a command also works without a subcommand, which kong's usage line does not.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if chosen := ctx.Selected(); chosen == nil || chosen.DefaultCmd == nil {
		return kong.DefaultHelpPrinter(options, ctx)
	}
	var help strings.Builder
	stdout := ctx.Stdout
	ctx.Stdout = &help
	err := kong.DefaultHelpPrinter(options, ctx)
	ctx.Stdout = stdout
	if err == nil {
		_, err = io.WriteString(stdout, strings.Replace(help.String(), " <command>", " [<command>]", 1))
	}
	return err
}

// forgetEmptyFlags gives a flag whose text or list is empty, as after --addr "$UNSET", its variable or its
// default. A flag whose absence would widen what a command does, like --task, is a pointer, and is left alone.
func forgetEmptyFlags(chosen *kong.Context) error {
	isEmpty := func(v reflect.Value) bool {
		return slices.Contains([]reflect.Kind{reflect.String, reflect.Slice, reflect.Map}, v.Kind()) && v.Len() == 0
	}
	for _, flag := range chosen.Flags() {
		if !flag.Set || !isEmpty(flag.Target) {
			continue
		}
		if err := flag.Reset(); err != nil {
			return job.Errorf(job.Invalid, "%v", err)
		}
		if flag.Required && isEmpty(flag.Target) {
			return job.Errorf(job.Invalid, "--%s is empty, and is needed; write it like %s", flag.Name, flag.Summary())
		}
	}
	return nil
}

// mapper reads every flag of type T with parse.
func mapper[T any](parse func(string) (T, error)) kong.Option {
	return kong.TypeMapper(reflect.TypeFor[T](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("value")
		if err != nil {
			return err
		}
		value, err := parse(token.String())
		target.Set(reflect.ValueOf(value))
		return err
	}))
}

func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt {
		return 0, fmt.Errorf("%q is not a size; write it like 64KiB or 512MiB", text)
	}
	return Size(n), nil
}

// bindVariables ties each flag to HARRIER_COMMAND_FLAG, unless its tag names a variable. The root
// of `worker` and the subcommand of `harrier worker` have one name, so they read the same ones.
// A variable that is empty counts as unset.
func bindVariables(command *kong.Node) {
	for _, flag := range command.Flags {
		variable := strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace("harrier_" + pathOf(command) + "_" + flag.Name))
		if len(flag.Envs) > 0 {
			variable = flag.Envs[0]
		}
		flag.Tag.Envs = nil
		if flag.Name != "help" && flag.Name != "version" && os.Getenv(variable) != "" {
			flag.Tag.Envs = []string{variable}
		}
	}
	for _, child := range command.Children {
		bindVariables(child)
	}
}
