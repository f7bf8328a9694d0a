package simcmd

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/jobfile"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// mixFlags name the user's own jobs.
type mixFlags struct {
	Job     []string           `group:"Your own jobs" sep:"none" placeholder:"[NAME=]FILE" help:"Send this job again and again; JSON or YAML, as for harrier submit. Repeatable."`
	Command []sweep.Word       `group:"Your own jobs" sep:"none" placeholder:"NAME=LINE" help:"Send a job that runs this line in sh. Repeatable."`
	Mix     map[string]float64 `group:"Your own jobs" mapsep:"," placeholder:"NAME=WEIGHT,..." help:"How often each is sent beside the others, such as web=9,report=1 (default: 1 each)."`
}

var namePrefix = regexp.MustCompile(`(?s)^([\pL\pN_.-]+)=(.*)$`)

// jobFiles is the paths of --job, and what each job is called.
func (f *mixFlags) jobFiles() (names, paths []string) {
	for _, path := range f.Job {
		if path == "" { // as from a variable that is not set
			continue
		}
		name := stem(path)
		if _, err := os.Stat(path); err != nil && namePrefix.MatchString(path) {
			name, path, _ = strings.Cut(path, "=")
		}
		names, paths = append(names, name), append(paths, path)
	}
	return names, paths
}

func stem(path string) string {
	base := strings.ToValidUTF8(filepath.Base(path), "?")
	if name := strings.TrimSuffix(base, filepath.Ext(base)); name != "" && name != "-" {
		return name
	}
	return "job"
}

// load reads the files, and makes a job of so many tasks for each line, and for the words after --.
func (f *mixFlags) load(p *command.Process, words []string, tasks int) (mix []bench.NamedJob, err error) {
	names, paths := f.jobFiles()
	for i, path := range paths {
		file, err := jobfile.Load(p.Stop, path, p.Stdin)
		if err != nil {
			return nil, fmt.Errorf("--job: %w", err)
		}
		if sendsFiles(file) {
			return nil, invalid("--job: %s: send: a load test sends no files; put them on the workers, and leave the field out", path)
		}
		mix = append(mix, bench.NamedJob{Name: names[i], Job: file.JSON})
	}
	add := func(name string, args ...string) error {
		body, err := commandJob(name, args, tasks)
		mix = append(mix, bench.NamedJob{Name: name, Job: body})
		return err
	}
	for _, text := range f.Command {
		parts := namePrefix.FindStringSubmatch(string(text))
		if parts == nil || strings.TrimSpace(parts[2]) == "" {
			return nil, invalid("--command: %q: write a name and a line for sh, like nap='sleep 0.1'", text)
		}
		if err := add(parts[1], "sh", "-c", parts[2]); err != nil {
			return nil, err
		}
	}
	if len(words) > 0 {
		if err := add(stem(words[0]), words...); err != nil {
			return nil, err
		}
	}
	return mix, f.weigh(mix)
}

func sendsFiles(file *jobfile.File) bool {
	return len(file.Spec.Send) > 0 || slices.ContainsFunc(file.Tasks, func(t job.Task) bool { return t.Overrides != nil && len(t.Overrides.Send) > 0 })
}

func (f *mixFlags) weigh(mix []bench.NamedJob) error {
	var names []string
	for _, j := range mix {
		names = append(names, j.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Mix)) {
		i := slices.Index(names, name)
		switch {
		case i < 0:
			return invalid("--mix: no job is called %q; the names from --job and --command are %q", name, names)
		case !(f.Mix[name] > 0):
			return invalid("--mix: the weight of %s must be above 0", name)
		}
		mix[i].Weight = f.Mix[name]
	}
	return nil
}

func commandJob(name string, args []string, tasks int) ([]byte, error) {
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return nil, invalid("%s: %q is not UTF-8; put the command in a script", name, args[i])
	}
	return repeatedJob(name, map[string]any{"command": args}, tasks)
}

// repeatedJob is the JSON of a job whose tasks are all alike.
func repeatedJob(name string, task map[string]any, tasks int) ([]byte, error) {
	if tasks < 1 || tasks > job.MaxTasks {
		return nil, invalid("--tasks: it must be between 1 and %d", job.MaxTasks)
	}
	one, _ := json.Marshal(task) // it holds only text
	if len(one) > daemon.MaxBody/tasks {
		return nil, invalid("--tasks: the job would be over the limit of %d MiB; ask for fewer", daemon.MaxBody>>20)
	}
	return json.Marshal(struct {
		Name  string            `json:"name,omitzero"`
		Tasks []json.RawMessage `json:"tasks"`
	}{name, slices.Repeat([]json.RawMessage{one}, tasks)})
}
