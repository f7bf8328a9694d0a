package job

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// ParseDuration reads a duration as users write it: 250ms, 5s, or a bare number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < math.MaxInt64/1e9 {
		return time.Duration(math.Round(seconds * 1e9)), nil
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write it like 250ms, 5s or 48h", text)
	}
	return d, nil
}
