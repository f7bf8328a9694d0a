// Package version says which build of Harrier this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the release script, with the linker's -X flag.
var release string

// String is the release, or else the module's version as the go command recorded it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return cmp.Or(info.Main.Version, unknown)
	}
	return cmp.Or(release, unknown)
}

const unknown = "(devel)"
