package sim

import (
	"fmt"
	"strconv"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// stores is the files that the workers of a perfect cluster have or are fetching. A workflow's inputs are sent with
// its job, and what its tasks write are values. The owner chooses the sources, as it does live.
type stores struct {
	*perfect
	links   links
	copies  map[copyKey]*fileCopy
	asked   map[uint64]func(*proto.Located)
	lastAsk uint64
	moved   Moved
}

type copyKey struct {
	worker proto.NodeID
	ref    job.Ref
}

type fileCopy struct {
	whole   bool
	waiters []func()
}

func (c *fileCopy) await(then func()) {
	if c.whole {
		then()
	} else {
		c.waiters = append(c.waiters, then)
	}
}

func newStores(p *perfect) *stores {
	return &stores{perfect: p, links: newLinks(p.clock, p.cores.Rates.OrDefault()), copies: map[copyKey]*fileCopy{}, asked: map[uint64]func(*proto.Located){}}
}

// dataOf is nil if a job's tasks move nothing. The stores may be nil, here and in describe and make.
func (s *stores) dataOf(number int) *workload.Data {
	if s == nil {
		return nil
	}
	return s.arrivals.jobs[number].Data
}

func (s *stores) blobOf(number, file int) job.Blob {
	return job.Blob{Ref: job.BlobOf(fmt.Append(nil, number, file)).Ref, Size: s.dataOf(number).Files[file].Bytes}
}

func valueOf(d *workload.Data, file int) job.ValueID {
	return job.ValueID{ID: strconv.Itoa(d.Files[file].Maker), Name: strconv.Itoa(file)}
}

// describe has each task of a submission name what it reads.
func (s *stores) describe(number int, sub *owner.Submission) {
	d := s.dataOf(number)
	if d == nil {
		return
	}
	sub.Files = map[job.Blob][]job.Blob{}
	for task, files := range d.Reads {
		o := sub.Tasks[task].Overrides
		for _, file := range files {
			if d.Files[file].Maker >= 0 {
				o.Needs = append(o.Needs, valueOf(d, file))
				continue
			}
			manifest := job.BlobOf(fmt.Append(nil, "manifest", number, file))
			o.Send, sub.Files[manifest] = append(o.Send, manifest), []job.Blob{s.blobOf(number, file)}
		}
	}
}

// make leaves an attempt's values on its worker.
func (s *stores) make(n *node, a *worker.Attempt) *job.Made {
	if s == nil || s.dataOf(s.clients.jobOf(a)) == nil {
		return nil
	}
	number, made := s.clients.jobOf(a), &job.Made{}
	for _, file := range s.dataOf(number).Writes[a.ID.Index] {
		blob := s.blobOf(number, file)
		made.Values, s.copies[copyKey{n.id, blob.Ref}] = append(made.Values, job.Value{Name: strconv.Itoa(file), Blob: blob}), &fileCopy{whole: true}
	}
	return made
}

// gather fetches all that an attempt reads at once, and then goes on.
func (s *stores) gather(n *node, a *worker.Attempt, then func()) {
	number := s.clients.jobOf(a)
	files := s.dataOf(number).Reads[a.ID.Index]
	left := len(files) + 1
	done := func() {
		if left--; left == 0 {
			then()
		}
	}
	for _, file := range files {
		key := copyKey{n.id, s.blobOf(number, file).Ref}
		if s.copies[key] == nil {
			s.copies[key] = &fileCopy{}
			s.locate(n, a, number, file)
		}
		s.copies[key].await(done)
	}
	done()
}

func (s *stores) locate(n *node, a *worker.Attempt, number, file int) {
	d, question := s.dataOf(number), &proto.Locate{Attempt: a.ID}
	decider, step := session.FetchValue(n.id)
	if d.Files[file].Maker >= 0 {
		question.Value = new(valueOf(d, file))
	} else {
		question.File.Blob = s.blobOf(number, file)
		decider, step = session.FetchFile(n.id, question.File)
	}
	if step.Action == session.FetchGet {
		s.get(n, a, decider, step.Source)
		return
	}
	s.lastAsk++
	question.Ask = s.lastAsk
	s.asked[question.Ask] = func(answer *proto.Located) {
		if step := decider.Located(*answer); step.Action == session.FetchGet {
			s.get(n, a, decider, step.Source)
		} else {
			s.fail("task %d of job %d is given no source for an input: %+v", a.ID.Index, number, answer)
		}
	}
	s.send(n, []proto.Envelope{{To: a.Owner, Message: question}})
}

func (s *stores) onLocated(answer *proto.Located) {
	s.asked[answer.Ask](answer)
	delete(s.asked, answer.Ask)
}

// get follows a source that is still fetching, and so ends no sooner than that does.
func (s *stores) get(n *node, a *worker.Attempt, decider *session.Fetch, source proto.Source) {
	blob, original := source.Blob, &fileCopy{whole: true}
	var from *machine
	if source.Worker != 0 {
		from, original = &s.nodes[source.Worker].machine, s.copies[copyKey{source.Worker, blob.Ref}]
	}
	switch {
	case original == nil || from == &n.machine:
		s.fail("worker %d is sent to worker %d for an input that this lacks", n.id, source.Worker)
		return
	case from == nil:
		s.moved.FromScheduler += blob.Size
	case from.rack == n.machine.rack:
		s.moved.WithinRacks += blob.Size
	default:
		s.moved.AcrossRacks += blob.Size
	}
	s.links.carry(from, &n.machine, blob.Size, func() {
		original.await(func() {
			if decider.OwesFetched() {
				s.send(n, []proto.Envelope{{To: a.Owner, Message: &proto.Fetched{Job: a.ID.Job, Ref: blob.Ref}}})
			}
			c := s.copies[copyKey{n.id, blob.Ref}]
			c.whole = true
			for _, then := range c.waiters {
				then()
			}
			c.waiters = nil
		})
	})
}
