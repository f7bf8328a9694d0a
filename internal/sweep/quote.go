package sweep

import (
	"regexp"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// ShellWords is the words as one would type them.
func ShellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// ShellLine is a command as one would type it.
func ShellLine(c *job.Command) string {
	var words []string
	if len(c.Env) > 0 {
		words = append([]string{"env"}, c.Env...)
	}
	line := ShellWords(append(words, c.Args...))
	if c.Dir != "" {
		return "(cd -- " + shellQuote(c.Dir) + " && " + line + ")"
	}
	return line
}
