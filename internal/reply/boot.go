package reply

import "strconv"

// BootID is text, since many readers of JSON would round such a number.
func BootID(boot uint64) string {
	if boot == 0 {
		return ""
	}
	return strconv.FormatUint(boot, 16)
}
