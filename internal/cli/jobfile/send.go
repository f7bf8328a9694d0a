package jobfile

import (
	"context"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

// scan hashes what a job's file sends, and names that in the job.
func (f *File) scan(ctx context.Context, sends httpapi.Sends) (err error) {
	if f.Sender, err = files.NewSender(f.Dir); err != nil {
		return err
	}
	manifests, _, err := f.Sender.Send(ctx, typed(sends.Job))
	if err != nil {
		return f.Locate(job.Errorf(job.Invalid, "job: send: %v%s", err, f.whence()))
	}
	f.Spec.Send = append(f.Spec.Send, manifests...)
	for _, index := range slices.Sorted(maps.Keys(sends.Tasks)) {
		if manifests, _, err = f.Sender.Send(ctx, typed(sends.Tasks[index])); err != nil {
			return f.Locate(job.Errorf(job.Invalid, "job: tasks[%d].send: %v%s", index, err, f.whence()))
		}
		t := &f.Tasks[index]
		if t.Overrides == nil {
			t.Overrides = &job.Overrides{}
		}
		t.Overrides.Send = append(t.Overrides.Send, manifests...)
	}
	return nil
}

func (f *File) whence() string {
	if f.Dir == "." {
		return ""
	}
	return " (paths start from " + files.Show(f.Dir) + ", where the job's file is)"
}

func typed(paths []string) []files.Name {
	names := make([]files.Name, len(paths))
	for i, path := range paths {
		names[i] = files.Typed(path)
	}
	return names
}
