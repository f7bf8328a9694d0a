package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	helpUsage   = regexp.MustCompile(`\AUsage: (.*?)( \[flags\])?\n`)
	helpCommand = regexp.MustCompile(`(?m)^  (?:[a-z]+ )?([a-z][\w-]*)(?:  |$)`) // a subcommand is listed after its parent
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), | {4})?--(\[no-\])?([\w-]+)(=?)`)
)

// commandPromises reads the help, so what is hidden there is no promise.
func commandPromises(u *user) (promises []string) {
	var describe func(words ...string)
	describe = func(words ...string) {
		name := strings.Join(words, " ")
		got := u.finish(u.command(words[0], append(slices.Clone(words[1:]), "--help")...))
		flags := helpFlag.FindAllStringSubmatch(got.stdout, -1)
		if got.status != 0 || len(flags) == 0 {
			u.Fatalf("%s --help: %+v", name, got)
		}
		promises = append(promises, name+" requires "+cmp.Or(requirements(name, got.stdout), "nothing"))
		for _, f := range flags {
			short, negatable, long := f[1], f[2] != "", "--"+f[3]+f[4]
			promises = append(promises, name+" "+long)
			if short != "" {
				promises = append(promises, name+" "+short+" is "+long)
			}
			if negatable {
				promises = append(promises, name+" --no-"+f[3])
			}
		}
		_, commands, _ := strings.Cut(got.stdout, "\nCommands:\n")
		for _, match := range helpCommand.FindAllStringSubmatch(commands, -1) {
			describe(append(slices.Clone(words), match[1])...)
		}
	}
	for _, program := range []string{"harrier", "scheduler", "worker"} {
		describe(program)
	}
	return promises
}

// requirements is the usage line without its optional parts and its placeholders.
func requirements(name, help string) string {
	usage := strings.TrimPrefix(helpUsage.FindStringSubmatch(help)[1], name)
	usage, _, _ = strings.Cut(usage, "[")
	return strings.TrimSpace(regexp.MustCompile(`=\S+`).ReplaceAllString(usage, "="))
}

// outputPromises lists the fields of --json. The other commands print the HTTP API's answers or a
// bench.Report, which the other lists hold.
func outputPromises(u *user) (promises []string) {
	note := func(command, output string) {
		for _, line := range lines(output) {
			for _, field := range fieldsOf("", parsed[any](line)) {
				promises = append(promises, "harrier "+command+" --json "+field)
			}
		}
	}
	dev := u.command("harrier", "dev", "--json", "--listen", "127.0.0.1:0", "--workers", "1")
	announcement, announced := u.pipe()
	dev.Stdout = announced
	u.start(dev)
	announced.Close()
	line := must(bufio.NewReader(announcement).ReadString('\n'))
	note("dev", line)

	u = u.with("HARRIER_ADDR=" + parsed[struct{ Addr string }](line).Addr)
	u.save("job.json", `{"wait_for_workers": true, "tasks": [{"func": "noop"}]}`)
	u.save("times.csv", "1,2\n2,3\n")
	for _, command := range []string{
		"version",
		"token",
		"submit job.json",
		"run true ::: once",
		"plan --etc times.csv --costs 3,1 --planner nsga2 --steps 10",
	} {
		name, args, _ := strings.Cut(command, " ")
		note(name, u.harrier(0, append([]string{name, "--json"}, strings.Fields(args)...)...).stdout)
	}
	u.save("binary", "\xff\n") // what is not text comes in fields of its own
	note("run", u.harrier(0, "run", "--json", "-a", "binary", "--", "sh", "-c", "cat binary; cat binary >&2").stdout)
	return promises
}

// metricPromises lists the families with their types and labels, apart from the Go runtime's.
func metricPromises(u *user) (promises []string) {
	scheduler, worker := u.clusterWithEveryMetric()
	for program, d := range map[string]*daemon{"scheduler": scheduler, "worker": worker} {
		for name, family := range d.families() {
			promise := program + " " + name + " " + strings.ToLower(family.GetType().String())
			promises = append(promises, promise)
			for _, label := range family.Metric[0].Label {
				promises = append(promises, promise+" label "+label.GetName())
			}
		}
	}
	return promises
}

var quotedVariable = regexp.MustCompile(`"(HARRIER_[A-Z_]+)["=]`)

// variablePromises lists the variables that the product's source names; one that ends in _ is a prefix.
// Those of flags follow from the list of commands.
func variablePromises(*user) (promises []string) {
	for _, path := range append(files(".go"), files(".py")...) {
		product := !strings.Contains(path, "/") || strings.HasPrefix(path, "internal/") || strings.HasPrefix(path, "python/harrier/")
		if !product || strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, match := range quotedVariable.FindAllStringSubmatch(read(path), -1) {
			promises = append(promises, match[1])
		}
	}
	return promises
}

func fieldsOf(path string, value any) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			fields = append(append(fields, path+"."+name), fieldsOf(path+"."+name, inner)...)
		}
	case []any:
		for _, item := range value {
			fields = append(fields, fieldsOf(path+"[]", item)...)
		}
	}
	return fields
}

func httpPromises(u *user) []string {
	description := parsed[map[string]any](u.daemon("scheduler").call(200, "GET /openapi.json", ""))
	return append(statements("", description["paths"], false), statements("", description["components"], false)...)
}

// notPromised is OpenAPI's prose, and its bounds, which may be widened.
var notPromised = regexp.MustCompile(`^(description|summary|examples?|(min|max)(imum|Items|Length|Properties))$`)

// statements flattens a part of an OpenAPI description. Its keys are OpenAPI's words, unless they are fields' names.
func statements(path string, part any, ofFields bool) (all []string) {
	switch part := part.(type) {
	case map[string]any:
		if name, ok := part["name"].(string); ok {
			path += " " + name
		}
		for key, inner := range part {
			if ofFields || !notPromised.MatchString(key) && key != "name" {
				all = append(all, statements(path+" "+key, inner, !ofFields && key == "properties")...)
			}
		}
		if len(all) == 0 {
			return []string{strings.TrimSpace(path)}
		}
	case []any:
		for _, item := range part {
			all = append(all, statements(path, item, false)...)
		}
	default:
		return []string{strings.TrimSpace(fmt.Sprint(path, " ", part))}
	}
	return all
}
