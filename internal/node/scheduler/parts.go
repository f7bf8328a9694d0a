package scheduler

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// parts is the tasks that a client has sent ahead of the requests that they belong to.
type parts struct {
	byRef map[wire.Ref][]job.Task
	bytes int
}

func (p *parts) add(part *wire.Part) {
	if p.byRef == nil {
		p.byRef = map[wire.Ref][]job.Task{}
	}
	p.bytes += weigh(part.Tasks)
	if p.bytes > maxLiveBytes { // they are only counted, and their request is refused
		p.byRef[part.Ref] = nil
		return
	}
	// Room is made in a few long strides, each of which the tasks that have come vouch for.
	const stride = 32
	tasks := p.byRef[part.Ref]
	if have := len(tasks) + len(part.Tasks); have > cap(tasks) {
		tasks = slices.Grow(tasks, max(0, min(part.Left, job.MaxTasks, stride*have)))
	}
	p.byRef[part.Ref] = append(tasks, part.Tasks...)
}

// join puts the parts that came before a request ahead of its own tasks.
func (p *parts) join(ref wire.Ref, last []job.Task) ([]job.Task, *job.Error) {
	earlier, had := p.byRef[ref]
	if !had {
		return last, nil
	}
	delete(p.byRef, ref)
	tooLarge := p.bytes > maxLiveBytes
	if len(p.byRef) == 0 {
		p.bytes = 0
	} else if !tooLarge {
		p.bytes -= weigh(earlier)
	}
	if tooLarge {
		return nil, job.Errorf(job.TooLarge, "job: its tasks are over the limit of %d GiB; split it", maxLiveBytes>>30)
	}
	return append(earlier, last...), nil
}
