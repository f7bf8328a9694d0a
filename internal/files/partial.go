package files

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// A file that is being written has a hidden name, which says by which process on which machine.
const partialPrefix = ".harrier-partial-"

var partialsOfThisHost = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	pids, _ := os.Readlink("/proc/self/ns/pid") // containers may share a name and a folder
	sum := sha256.Sum256([]byte(host + pids))
	return fmt.Sprintf("%s%x-", partialPrefix, sum[:4])
})

func partialName() string {
	return fmt.Sprintf("%s%d-%.12s", partialsOfThisHost(), os.Getpid(), rand.Text())
}

var partialForm = regexp.MustCompile(`^[0-9a-f]{8}-[0-9]+-[A-Z2-7]{12}$`)

func isPartial(name string) bool {
	rest, found := strings.CutPrefix(name, partialPrefix)
	return found && partialForm.MatchString(rest)
}

// removeAbandoned removes from a folder the partial files of processes that were killed.
func removeAbandoned(root *os.Root, folder string) {
	opened, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer opened.Close()
	names, _ := opened.Readdirnames(0)
	for _, name := range names {
		rest, ours := strings.CutPrefix(name, partialsOfThisHost())
		if !ours {
			continue
		}
		digits, _, _ := strings.Cut(rest, "-")
		if pid, err := strconv.Atoi(digits); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = root.Remove(path.Join(folder, name))
		}
	}
}
