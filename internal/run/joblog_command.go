package run

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/sweep"
)

// All that this file produces is part of the joblog from version 2: a change would refuse to resume old logs.
const (
	maxShownCommand = 4 << 10 // so that it fits a spreadsheet's cell, however it is escaped
	digestRounds    = 100_000
	digestBytes     = 8
)

// describeCommand is all that decides what a task does with its input, as one would type it. What it must
// not or cannot show, the values of variables and the end of a long command, is covered by a digest.
func describeCommand(f *Flags, s *sweep.Sweep) (string, error) {
	var hidden []string
	words := s.Words
	typed, lists := s.Layout()
	if f.Shell && len(words) > 0 {
		typed, words = append(typed, "--shell"), []string{strings.Join(words, " ")}
	}
	if f.Braces != "" && f.Braces != "{}" {
		typed = append(typed, "--braces", f.Braces)
	}
	if f.Workdir != "" {
		typed = append(typed, "--workdir", string(f.Workdir))
	}
	for _, path := range f.Send {
		typed = append(typed, "--send", string(path))
	}
	for _, pattern := range f.Return {
		typed = append(typed, "--return", string(pattern))
	}
	values := map[string]string{}
	for _, pair := range s.Env {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		typed, hidden = append(typed, "--env", key), append(hidden, values[key])
	}
	if len(typed) > 0 || len(words) == 0 || strings.HasPrefix(words[0], "-") {
		typed = append(typed, "--")
	}
	shown := sweep.ShellWords(slices.Concat(typed, words, lists))
	if len(shown) > maxShownCommand {
		shown, hidden = shown[:maxShownCommand]+"...", append(hidden, shown)
	}
	if len(hidden) == 0 {
		return escape(shown), nil
	}
	// A value may be a password, so the digest is one that is slow to guess at.
	digest, err := pbkdf2.Key(sha256.New, strings.Join(hidden, "\x00")+"\n", []byte(joblogMark+shown), digestRounds, digestBytes)
	return fmt.Sprintf("%s # digest %x", escape(shown), digest), err
}
