package simcmd

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/bench"
)

func withUnit(value float64, unit bench.Unit) string {
	switch unit {
	case bench.Seconds:
		return duration(value)
	case bench.Fraction:
		return share(value)
	}
	return figure(value) + "/s"
}

// duration has the three digits that a histogram knows, in a form that flags and assertions take.
func duration(seconds float64) string {
	switch rounded := threeDigits(seconds); {
	case rounded == 0:
		return "0s"
	case rounded >= 100:
		return (time.Duration(math.Round(seconds)) * time.Second).String()
	case rounded >= 1:
		return fixed(rounded) + "s"
	case rounded >= 1e-3:
		return fixed(rounded*1e3) + "ms"
	default:
		return fixed(rounded*1e6) + "µs"
	}
}

// share never rounds a few errors down to none.
func share(fraction float64) string {
	if fraction == 0 {
		return "0%"
	}
	return fixed(100*fraction) + "%"
}

func threeDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64) // it is a number
	return rounded
}

// fixed writes three digits of a positive value, with no exponent.
func fixed(value float64) string {
	value = threeDigits(value)
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Floor(math.Log10(value)+1e-9))), 64)
}
