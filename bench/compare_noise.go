package bench

import (
	"math"
)

// changeOf reports false if some run has no job that the figure could rest on.
func changeOf(key figureKey, before, after []runReading) (Change, bool) {
	figure, fewest, cutOff := comparedFigures[key.figure], math.MaxInt, false
	values := func(runs []runReading) (all []float64) {
		for _, run := range runs {
			all, fewest = append(all, run.whole[key].value), min(fewest, run.whole[key].jobs)
			cutOff = cutOff || run.whole[key].cutOff
		}
		return all
	}
	was, is := values(before), values(after)
	c := Change{Name: key.name, Figure: figure.name, Unit: figure.unit, Before: mean(was), After: mean(is), Verdict: "too few jobs"}
	if cutOff {
		c.Verdict = "cut off by timeouts"
		return c, true
	}
	noise, known, doubt := 0.0, true, ""
	if len(was)+len(is) > 2 {
		noise = noiseOfRepeats(was, is)
	} else {
		noise, known = noiseOfStretches(key, before[0], after[0])
		doubt = "maybe "
	}
	if !known || fewest < figure.needs {
		return c, fewest > 0
	}
	noise = max(noise, histogramPrecision*max(c.Before, c.After))
	switch c.Noise = &noise; {
	case math.Abs(c.After-c.Before) <= noise:
		c.Verdict = "within noise"
	case (c.After > c.Before) == (c.Unit == JobsPerSecond):
		c.Verdict = doubt + "better"
	default:
		c.Verdict = doubt + "worse"
	}
	return c, true
}

// noiseOfRepeats is Student's interval with a pooled variance, so one side may have a single run.
func noiseOfRepeats(was, is []float64) float64 {
	freedom := len(was) + len(is) - 2
	variance := (squaresAbout(mean(was), was) + squaresAbout(mean(is), is)) / float64(freedom)
	return student(freedom) * math.Sqrt(variance*(1/float64(len(was))+1/float64(len(is))))
}

// noiseOfStretches pairs the stretches, so that a ramp which both runs have is no noise. It takes their spread
// about the change of the whole, which widens it where a percentile of a part is unlike that of the whole.
func noiseOfStretches(key figureKey, before, after runReading) (noise float64, known bool) {
	var changes []float64
	for i, stretch := range before.stretches {
		was, is := stretch[key], after.stretches[i][key]
		if was.jobs > 0 && is.jobs > 0 || comparedFigures[key.figure].unit == JobsPerSecond {
			changes = append(changes, is.value-was.value)
		}
	}
	n := len(changes)
	if n < stretches/2 {
		return 0, false
	}
	return student(n-1) * math.Sqrt(squaresAbout(after.whole[key].value-before.whole[key].value, changes)/float64(n*(n-1))), true
}

func squaresAbout(centre float64, values []float64) (sum float64) {
	for _, v := range values {
		sum += (v - centre) * (v - centre)
	}
	return sum
}

// student is the factor of a two-sided 95% interval. Beyond the table it is within 1%, and errs on the wide side.
func student(freedom int) float64 {
	if table := [...]float64{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228}; freedom <= len(table) {
		return table[freedom-1]
	}
	return 1.96 + 2.68/float64(freedom)
}
