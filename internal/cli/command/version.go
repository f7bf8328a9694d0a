package command

import (
	"fmt"
	"runtime"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/version"
)

// VersionFlag gives a program's grammar --version.
type VersionFlag struct {
	Version kong.VersionFlag `help:"Print the version."`
}

// VersionLine is what --version prints.
func VersionLine(program string) string {
	return fmt.Sprintf("%s %s (%s, %s/%s)", program, version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
