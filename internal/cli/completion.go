package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = time.Second

// Each script hands the line up to the cursor to `harrier __complete`, and offers files if that offers nothing.
var completionScripts = map[string]string{
	"bash": `_harrier() {
  local word line=${COMP_LINE:0:COMP_POINT}
  local kept=${line##* }
  kept=${kept%"$2"} # bash replaces only what follows an = or a :
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("${word#"$kept"}"); done < <("${1/#\~/$HOME}" __complete -- "$line" 2>/dev/null)
}
complete -o default -F _harrier harrier
`,
	"zsh": `#compdef harrier
_harrier() {
  local -a found
  found=(${(f)"$(${words[1]} __complete -- "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _harrier ]]; then _harrier; else compdef _harrier harrier; fi
`,
	"fish": `function __harrier_complete
    harrier __complete -- (commandline -cp) 2>/dev/null
    or __fish_complete_path (commandline -ct)
end
complete -c harrier -f -a '(__harrier_complete)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (*completionCommand) Help() string {
	return `It completes commands and flags, and asks the cluster for jobs' ids and workers' names.

Put the line for your shell in ~/.bashrc, ~/.zshrc (after compinit) or ~/.config/fish/config.fish:

	eval "$(harrier completion bash)"
	eval "$(harrier completion zsh)"
	harrier completion fish | source`
}

func (c *completionCommand) Run(p *command.Process) error {
	_, err := io.WriteString(p.Stdout, completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	Line string `arg:""`
}

// Run prints the words that could end the line, and fails if there are none.
func (c *completeCommand) Run(p *command.Process, parsed *kong.Context) error {
	words := strings.Fields(c.Line + "\x00")
	typed := strings.TrimSuffix(words[len(words)-1], "\x00")
	err := command.ErrReported
	for _, word := range candidates(p, parsed.Model.Node, words[:len(words)-1], typed) {
		// A shell would take a user's odd name for its own syntax.
		if strings.HasPrefix(word, typed) && inert(word) == word && !strings.ContainsAny(word, " \"'`$&|;<>()[]{}*?!#~\\") {
			_, err = fmt.Fprintln(p.Stdout, word)
		}
	}
	return err
}

func candidates(p *command.Process, node *kong.Node, before []string, typed string) (words []string) {
	var awaited *kong.Flag // the next word is its value
	given, arguments := map[string]string{"addr": os.Getenv("HARRIER_ADDR")}, 0
	for _, word := range before[min(1, len(before)):] {
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		name, value, joined := strings.Cut(word, "=")
		switch flag := flagNamed(node, name); {
		case awaited != nil:
			given[awaited.Name], awaited = word, nil
		case word == "--":
			return nil
		case flag != nil && joined:
			given[flag.Name] = value
		case flag != nil && !flag.IsBool():
			awaited = flag
		case child >= 0:
			node = node.Children[child]
		case flag == nil:
			arguments++
		}
	}
	switch name, _, joined := strings.Cut(typed, "="); {
	case awaited != nil:
		return choices(p, awaited.Value, given)
	case joined && flagNamed(node, name) != nil:
		for _, value := range choices(p, flagNamed(node, name).Value, given) {
			words = append(words, name+"="+value)
		}
	case strings.HasPrefix(typed, "-"):
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			words = append(words, longNames(flag)...)
		}
	case arguments < len(node.Positional):
		return choices(p, node.Positional[arguments], given)
	case len(node.Positional) > 0 && node.Positional[len(node.Positional)-1].IsSlice():
		return choices(p, node.Positional[len(node.Positional)-1], given)
	default:
		for _, child := range node.Children {
			if !child.Hidden {
				words = append(words, child.Name)
			}
		}
	}
	return words
}

func longNames(flag *kong.Flag) []string {
	if flag.Tag.Negatable != "" {
		return []string{"--" + flag.Name, "--no-" + flag.Name}
	}
	return []string{"--" + flag.Name}
}

func flagNamed(node *kong.Node, name string) *kong.Flag {
	for _, flag := range slices.Concat(node.AllFlags(false)...) {
		if slices.Contains(longNames(flag), name) || name == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

// listsChoices is a placeholder such as retry|fail.
var listsChoices = regexp.MustCompile(`^[a-z]+(\|[a-z]+)+$`)

// choices has none if the cluster cannot be asked.
func choices(p *command.Process, value *kong.Value, given map[string]string) (words []string) {
	subject := value.Tag.Get("completes")
	if value.Flag != nil && listsChoices.MatchString(value.Flag.PlaceHolder) {
		return strings.Split(value.Flag.PlaceHolder, "|")
	}
	if subject == "" {
		return strings.FieldsFunc(value.Enum, func(c rune) bool { return c == ',' })
	}
	hurried := *p
	var cancel context.CancelFunc
	hurried.Stop, cancel = context.WithTimeout(p.Stop, completionTimeout)
	defer cancel()
	flags := askFlags{
		Addr:        strings.FieldsFunc(given["addr"], func(c rune) bool { return c == ',' }),
		Credentials: credentialFlags{TokenFile: given["token-file"], TLSDir: given["tls-dir"]},
	}
	_ = flags.converse(&hurried, func(c *conversation) error {
		if subject == "workers" {
			workers, err := c.cluster.Workers(c.Stop)
			for _, w := range workers {
				words = append(words, w.Name)
			}
			return err
		}
		list, err := c.jobs(job.Filter{}, jobsAPage)
		for _, j := range list.Jobs {
			words = append(words, j.ID)
		}
		return err
	})
	return words
}
