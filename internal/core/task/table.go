package task

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Job is the job of a table. It keeps the groups, and counts what the attempts hold.
type Job interface {
	// ChangeLine is the line of a group, which tasks are about to join or leave.
	ChangeLine(group int) *Line
	// Unblocking is called before a task that has waited for others joins its line, or with nil before many do. The attempt is idle.
	Unblocking(a *Attempt)
	// Produced is called when a task has made something, for so many unfinished tasks that come after it.
	Produced(p *job.Product, users int)
	// Leaving is called when a task ends that may have read what others made.
	Leaving(t *job.Task)
	// Remade takes what would have been the result of a task that was reopened.
	Remade(index int, r *job.Result)
	// Hold is called with 1 once an attempt is granted, and with -1 while it is about to leave its worker.
	Hold(a *Attempt, by int)
	// WriteOff is called before an attempt that may still be running leaves its worker.
	WriteOff(a *Attempt)
	// NewResult is the place for a task's one result.
	NewResult() *job.Result
}

// Summary is what outlasts a job's tasks.
type Summary struct {
	Counts   job.Counts
	Outline  job.Outline
	Setbacks job.Setbacks
}

// Config sets a table up.
type Config struct {
	ID      proto.JobID
	Job     Job
	Spec    *job.Spec
	Summary *Summary // the table keeps it up to date
	Arrival proto.Time
	Graph   *job.Graph     // nil unless some tasks come after others
	Journal *ledger.Writer // nil unless the job is durable
	Held    bool           // its tasks rest until Release
}

// Table is the tasks of one job.
type Table struct {
	cfg      Config
	tasks    []job.Task
	attempts []Attempt // each task's leading one
	lines    lines
	race     *Race // nil unless tasks may have extra attempts
	suspects map[int]suspicion
	added    []addition
	remakes  remakes
	ids      map[string]bool // of an open job, once some of its tasks have an order
	stopped  *job.Result
	pauses   *pauses // nil unless some task waits for its next attempt
	held     bool
}

// addition is tasks that were added to an open job, from the index first on.
type addition struct {
	first int
	at    proto.Time
}

// Init makes the table empty.
func (t *Table) Init(cfg Config) {
	*t = Table{cfg: cfg, lines: lines{job: cfg.Job}, held: cfg.Held}
	if cfg.Graph != nil {
		cfg.Summary.Outline.AddOrder(cfg.Graph, 0)
	}
}

// NewLine is an empty line for one of the job's groups.
func (t *Table) NewLine() Line {
	if t.cfg.Graph == nil {
		return Line{}
	}
	return Line{byPath: newByPath(t.cfg.Graph)}
}

// IsGraph reports whether some tasks come after others.
func (t *Table) IsGraph() bool { return t.cfg.Graph != nil }

// Task is the task at an index, until it has ended.
func (t *Table) Task(index int) *job.Task { return &t.tasks[index] }

// Attempts is the leading attempt of each task, whose state is the task's.
func (t *Table) Attempts() []Attempt { return t.attempts }

// Waiting is how many attempts are in the lines.
func (t *Table) Waiting() int { return t.lines.waiting }

// AddedAt is when a task became part of the job.
func (t *Table) AddedAt(index int) proto.Time {
	if after := sort.Search(len(t.added), func(i int) bool { return t.added[i].first > index }); after > 0 {
		return t.added[after-1].at
	}
	return t.cfg.Arrival
}

// Order takes the order among tasks that are about to be added to an open job. Once there is any,
// no id may come twice, since the next owner reads the order from the ids.
func (t *Table) Order(tasks []job.Task) *job.Error {
	more, err := job.NewGraph(t.cfg.Spec, tasks)
	if err != nil {
		return job.Errorf(job.Invalid, "%s; after orders only tasks that are added together", err.Message)
	}
	if more == nil && !t.IsGraph() {
		return nil
	}
	added, unchecked := map[string]bool{}, tasks
	if t.ids == nil {
		unchecked = slices.Concat(t.tasks, tasks)
	}
	for i := range unchecked {
		id := unchecked[i].ID
		if id != "" && (t.ids[id] || added[id]) {
			return job.Errorf(job.Invalid, "job: two tasks have the id %.100q; in a job that uses after, give each its own", id)
		}
		added[id] = true
	}
	if t.ids == nil {
		t.ids = added
	} else {
		maps.Copy(t.ids, added)
	}
	if !t.IsGraph() {
		t.cfg.Graph = &job.Graph{}
		t.cfg.Graph.Append(nil, len(t.tasks))
	}
	t.cfg.Graph.Append(more, len(tasks))
	t.cfg.Summary.Outline.AddOrder(t.cfg.Graph, len(t.tasks))
	return nil
}

// Add appends tasks, which the table keeps and changes. They wait in the groups that groupOf gives for their places among them.
func (t *Table) Add(now proto.Time, tasks []job.Task, groupOf func(i int) int) {
	first, counts := len(t.tasks), &t.cfg.Summary.Counts
	if now != t.cfg.Arrival {
		t.added = append(t.added, addition{first, now})
	}
	t.cfg.Summary.Outline.Add(first, tasks)
	counts.Total += len(tasks)
	counts.Pending += len(tasks)
	t.extend(tasks, groupOf)
	for index := first; index < len(t.attempts); index++ {
		t.enter(&t.attempts[index])
	}
}

func (t *Table) extend(tasks []job.Task, groupOf func(i int) int) {
	first := len(t.tasks)
	if first == 0 {
		t.tasks = tasks
	} else {
		t.tasks = append(t.tasks, tasks...)
	}
	t.attempts = slices.Grow(t.attempts, len(tasks))
	for i := range tasks {
		t.attempts = append(t.attempts, Attempt{index: int32(first + i), group: int32(groupOf(i))})
	}
}

func (t *Table) enter(a *Attempt) {
	switch {
	case t.IsGraph() && t.cfg.Graph.Parents[a.index] > 0:
		a.block()
	case t.mustRest(a):
		a.rest()
	case t.leased():
		a.block()
	case len(t.tasks[a.index].Needs()) > 0:
		t.release(a)
	default:
		t.lines.put(a, false)
	}
}

// release puts in its line an idle task that comes after others.
func (t *Table) release(a *Attempt) {
	if t.mustRest(a) {
		a.rest()
		return
	}
	t.cfg.Job.Unblocking(a)
	t.lines.put(a, false)
}

// Grant binds the next attempt in a group's line to a worker.
func (t *Table) Grant(now proto.Time, group int, v *fleet.Worker, terms Terms) *Attempt {
	lead := &t.attempts[t.lines.takeNext(group)]
	a, number := lead, lead.number+1
	if t.race != nil {
		a, number = t.race.next(now, lead, group)
	}
	a.leaveLine()
	a.number, a.terms, a.grantedAt = number, terms, now
	t.bind(a, v)
	t.noteTry(lead)
	if a == lead {
		t.cfg.Summary.Counts.Pending--
		t.cfg.Summary.Counts.Running++
	}
	return a
}

func (t *Table) bind(a *Attempt, v *fleet.Worker) {
	a.bind(v)
	v.CountGranted(a.terms.InShortSlot(), 1)
	t.cfg.Job.Hold(a, 1)
}

func (t *Table) unbind(a *Attempt) {
	a.worker.CountGranted(a.terms.InShortSlot(), -1)
	t.cfg.Job.Hold(a, -1)
	a.unbind()
}

// On is the attempt of a task that is granted to a worker, or nil. A worker never has two.
func (t *Table) On(v *fleet.Worker, index int) *Attempt {
	if v == nil || index < 0 || index >= len(t.attempts) {
		return nil
	}
	if lead := &t.attempts[index]; lead.worker == v {
		return lead
	}
	return t.race.find(index, func(a *Attempt) bool { return a.worker == v })
}

// Find is the attempt that a worker speaks of, or nil if that one was written off.
func (t *Table) Find(v *fleet.Worker, id proto.AttemptID) *Attempt {
	if a := t.On(v, id.Index); a != nil && a.Number() == id.Number {
		return a
	}
	return nil
}

// Runs reports whether an attempt of a task is granted to some worker.
func (t *Table) Runs(index, number int) bool {
	granted := func(a *Attempt) bool { return a.state == Granted && a.Number() == number }
	return granted(&t.attempts[index]) || t.race.find(index, granted) != nil
}

// ID names an attempt to its worker.
func (t *Table) ID(a *Attempt) proto.AttemptID {
	return proto.AttemptID{Job: t.cfg.ID, Index: a.Index(), Number: a.Number()}
}

// Adopt moves a granted attempt to its worker's new link, over which the worker says again if it is paused.
func (t *Table) Adopt(a *Attempt, v *fleet.Worker) {
	t.unbind(a)
	a.terms.Pause = job.NoPause
	t.bind(a, v)
	t.race.review(a.Index())
}

// Pause notes why a granted attempt does not run at present, or that it runs again.
func (t *Table) Pause(a *Attempt, why job.Pause) {
	v := a.worker
	t.unbind(a)
	a.terms.Pause = why
	t.bind(a, v)
}

// TurnLong notes that a granted attempt has outlasted what a short one may take.
func (t *Table) TurnLong(a *Attempt, overrun Overrun) {
	v := a.worker
	t.unbind(a)
	a.terms.Overrun = overrun
	t.bind(a, v)
}

// Conclude takes off its worker an attempt that decides its task, and stops any other attempt of that task.
// It returns the task's attempt, which is idle: call Requeue or Finish next.
func (t *Table) Conclude(a *Attempt, out *proto.Mail) *Attempt {
	a = t.race.keepOnly(a, out)
	t.recall(a)
	return a
}

// recall takes a task's only attempt off its worker.
func (t *Table) recall(a *Attempt) {
	t.unbind(a)
	t.cfg.Summary.Counts.Running--
	t.cfg.Summary.Counts.Pending++
}

// Succeed is Conclude for an attempt that has succeeded in the given time.
func (t *Table) Succeed(a *Attempt, ran time.Duration, out *proto.Mail) *Attempt {
	if t.race != nil {
		t.race.measure(ran)
	}
	return t.Conclude(a, out)
}

// Abandon is Conclude for an attempt that has failed or is lost. But if another attempt of the task is granted,
// that one goes on, and Abandon returns nil.
func (t *Table) Abandon(a *Attempt, out *proto.Mail) *Attempt {
	if t.race.granted(a.Index()) != nil {
		t.race.drop(a)
		return nil
	}
	return t.Conclude(a, out)
}

// HandBack undoes the grant of an attempt that never started, so its number is used again.
func (t *Table) HandBack(now proto.Time, a *Attempt, out *proto.Mail) {
	index := a.Index()
	leads := a == &t.attempts[index]
	neverRan := leads && a.number == 1
	if t.race != nil && t.race.issued[index] == a.number {
		t.race.issued[index]--
	}
	a.number--
	spent := t.race.spent(index)
	if idle := t.Abandon(a, out); idle != nil {
		t.race.countSpent(index, spent) // its try is not over
		t.Requeue(now, idle)
	} else {
		t.race.replace(a, leads)
	}
	if neverRan {
		t.race.forgive(now, index)
	}
}

// Requeue has an idle task wait again, or ends it if the job has stopped.
func (t *Table) Requeue(now proto.Time, a *Attempt) {
	if t.stopped != nil {
		t.Finish(now, a, t.stopped)
		return
	}
	t.putBack(a)
	t.noteTry(a)
}

// noteTry tells the journal where a task stands.
func (t *Table) noteTry(a *Attempt) {
	if t.cfg.Journal != nil && !t.Remaking(a.Index()) {
		t.cfg.Journal.Note(ledger.Entry{Kind: ledger.Tried, Job: t.cfg.ID, Try: new(tryOf(t, a))})
	}
}

func tryOf(t *Table, a *Attempt) ledger.Try {
	record := t.suspects[a.Index()]
	try := ledger.Try{
		Index: a.Index(), Attempt: a.Number(), Failures: int(a.failures), Lane: ledger.StoreLane(a.terms.Lane), Ahead: a.terms.Ahead,
		LostOn: record.workers, Blamed: record.blamed, Seclusion: record.seclusion,
	}
	if t.race != nil {
		try.Issued = int(t.race.issued[a.Index()])
	}
	if p := t.pauses.of(a.index); p != nil {
		try.Due = p.ends - t.cfg.Arrival
	}
	if v := a.worker; v != nil {
		try.Worker, try.Name, try.Granted = v.ID, v.Info.Name, a.grantedAt-t.cfg.Arrival
		try.Site, _ = v.Info.Label(t.cfg.Spec.Spread.Label)
	}
	return try
}

// Close frees the tasks of a job that has ended. Only AddedAt and Stopped may be called afterwards.
func (t *Table) Close() {
	if !t.cfg.Spec.Retriable(&t.cfg.Summary.Counts) {
		t.cfg.Summary.Setbacks = job.Setbacks{}
	}
	*t = Table{cfg: Config{ID: t.cfg.ID, Arrival: t.cfg.Arrival}, added: t.added, stopped: t.stopped}
}
