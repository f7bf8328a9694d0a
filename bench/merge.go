package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// MergeConfig says how to judge records.
type MergeConfig struct {
	// Warmup, if above 0, replaces each generator's own.
	Warmup time.Duration
	// Assert is as in [RunConfig]. With none, the generators' own judge all of the jobs together.
	Assert []string
}

// Merge makes one report of the files that [RunConfig.Record] wrote, or of folders of them. Percentiles
// are of all their jobs together. The generators' clocks place them in time, which matters only for the
// throughput and the samples. The memory that it takes does not grow with the jobs.
//
// A file whose generator was killed counts as far as it goes, and [Live.Stopped] says so.
func Merge(ctx context.Context, paths []string, cfg MergeConfig) (*Report, error) {
	if cfg.Warmup < 0 || cfg.Warmup > job.MaxDuration {
		return nil, job.Errorf(job.Invalid, "warmup: it must be between 0 and a year")
	}
	files, err := openRecords(paths)
	if err != nil {
		return nil, err
	}
	defer files.close()
	for _, f := range files {
		f.Warmup = cmp.Or(cfg.Warmup, f.Warmup)
	}
	sum := newRecorder(files.tracks()...)
	if len(cfg.Assert) == 0 {
		cfg.Assert = files.assertions()
	}
	assertions, err := parseAssertions(cfg.Assert, sum.names)
	if err != nil {
		return nil, err
	}
	for left := slices.Clone(files); len(left) > 0; left = slices.DeleteFunc(left, func(f *recordReader) bool { return f.done }) {
		if err := mergeSecond(ctx, left, sum); err != nil {
			return nil, err
		}
	}
	r := sum.report()
	describeGenerators(r.Live, files)
	judge(r, assertions)
	return r, nil
}

func (all recordFiles) assertions() (texts []string) {
	for _, f := range all {
		for _, text := range f.Assert {
			if !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// mergeSecond reads the earliest second that is left, from each file that has it. A generator's seconds
// are shifted by up to half of one, to fall in with the first generator's.
func mergeSecond(ctx context.Context, files recordFiles, sum *recorder) error {
	now := func(f *recordReader) time.Duration { return f.offset + f.clock }
	second := func(f *recordReader) time.Duration {
		return f.offset.Round(time.Second) + f.clock.Truncate(time.Second)
	}
	first := second(slices.MinFunc(files, func(a, b *recordReader) int { return cmp.Compare(second(a), second(b)) }))
	var all Sample
	var end time.Duration
	for _, f := range files {
		if second(f) != first {
			continue
		}
		own, err := f.readSecond(ctx, func(r *record) {
			sum.ended(&f.track, r)
			end = max(end, now(f))
		})
		if err != nil {
			return err
		}
		if own != nil {
			end = max(end, now(f))
			all.Rate, all.Sent, all.InFlight = all.Rate+own.Rate, all.Sent+own.Sent, all.InFlight+own.InFlight
			all.Busy, all.Slots = max(all.Busy, own.Busy), max(all.Slots, own.Slots) // they all saw the same cluster
		}
	}
	if end > 0 {
		sum.cut(end, all)
	}
	return nil
}

func describeGenerators(live *Live, files recordFiles) {
	live.Generators, live.Rate, live.ClosedLoop = len(files), 0, 0
	warn := func(format string, args ...any) { live.Warnings = append(live.Warnings, fmt.Sprintf(format, args...)) }
	for _, f := range files {
		if f.stopped != "" && live.Stopped == "" {
			live.Stopped = f.path + ": " + f.stopped
		} else if f.stopped != "" {
			warn("%s ended early too: %s", f.path, f.stopped)
		}
	}
	if live.Stages == nil && slices.ContainsFunc(files, func(f *recordReader) bool { return f.Stages != nil }) {
		warn("the generators had different stages, so there are no figures by stage")
	}
	if runs := files.runs(); len(runs) > 1 {
		warn("the files are of %d runs that did not overlap in time, so their loads did not add up; if they did run at once, check the generators' clocks", len(runs))
		return
	}
	seeds, alike := map[uint64]bool{}, false
	for _, f := range files {
		live.Rate, live.ClosedLoop = live.Rate+f.Rate, live.ClosedLoop+f.ClosedLoop
		if f.ClosedLoop == 0 && !f.Fixed {
			alike, seeds[f.Seed] = alike || seeds[f.Seed], true
		}
	}
	if alike {
		warn("some generators had the same seed, so their bursts came together; give each a --seed of its own")
	}
}
