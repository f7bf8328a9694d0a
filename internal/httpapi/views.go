package httpapi

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

// resultView is also encoded by its appendTo, which must change with it.
type resultView struct {
	Index        int               `json:"index"`
	ID           string            `json:"id"`
	State        string            `json:"state"`
	ExitCode     *int              `json:"exit_code"`
	Stdout       *string           `json:"stdout"`
	StdoutBase64 []byte            `json:"stdout_base64,omitempty"`
	Stderr       *string           `json:"stderr"`
	StderrBase64 []byte            `json:"stderr_base64,omitempty"`
	StdoutSize   int64             `json:"stdout_size"`
	StderrSize   int64             `json:"stderr_size"`
	Truncated    bool              `json:"truncated"`
	Killed       []string          `json:"killed,omitempty"`
	Output       json.RawMessage   `json:"output"`
	OutputBase64 []byte            `json:"output_base64,omitempty"`
	Files        map[string]string `json:"files,omitempty"`
	MoreFiles    bool              `json:"more_files,omitempty"`
	Error        string            `json:"error"`
	ErrorCode    string            `json:"error_code"`
	Worker       string            `json:"worker"`
	BootID       reply.BootID      `json:"boot_id"`
	Attempt      int               `json:"attempt"`
	QueuedMS     float64           `json:"queued_ms"`
	RunMS        float64           `json:"run_ms"`
	reply.Usage
}

var noText = new("")

func viewResult(r *job.Result) resultView {
	v := resultView{
		Index: r.Index, ID: r.ID, State: r.State.String(), Stdout: noText, Stderr: noText,
		Worker: r.Worker, BootID: reply.BootID(r.Boot), Attempt: r.Attempt, QueuedMS: milliseconds(r.Queued), RunMS: milliseconds(r.Ran),
		Usage: reply.UsageOf(r.Used),
	}
	if p := r.Process; p != nil {
		v.ExitCode, v.Truncated, v.Killed = &p.ExitCode, p.Truncated, p.Killed
		v.StdoutSize, v.StderrSize = p.Size(job.Stdout), p.Size(job.Stderr)
		v.Stdout, v.StdoutBase64 = textOrBytes(p.Stdout)
		v.Stderr, v.StderrBase64 = textOrBytes(p.Stderr)
	}
	if reply.IsJSONLine(r.Output) {
		v.Output = r.Output
	} else {
		v.OutputBase64 = r.Output
	}
	if f := r.Fault; f != nil {
		v.Error, v.ErrorCode = f.Message, f.Code
	}
	return v
}

func textOrBytes(data []byte) (*string, []byte) {
	if utf8.Valid(data) {
		return new(string(data)), nil
	}
	return nil, data
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

type statusView struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Command   string     `json:"command"`
	Tenant    string     `json:"tenant"`
	State     string     `json:"state"`
	Class     string     `json:"class"`
	Counts    countsView `json:"counts"`
	Scheduler string     `json:"scheduler"`
	Durable   bool       `json:"durable"`
	Paused    bool       `json:"paused"`
	Suspended int        `json:"suspended"`
	Awaiting  int        `json:"awaiting"`
	Submitted time.Time  `json:"submitted"`
	ElapsedMS float64    `json:"elapsed_ms"`

	Forecast *forecastView `json:"forecast"`
	Hold     *holdView     `json:"hold"`

	RetryOf   string `json:"retry_of"`
	FirstJob  string `json:"first_job"`
	RetriedAs string `json:"retried_as"`

	SubmittedBy string `json:"submitted_by"`
	CancelledBy string `json:"cancelled_by"`
}

type holdView struct {
	Reason string   `json:"reason"`
	Tasks  int      `json:"tasks"`
	LeftMS float64  `json:"left_ms"`
	Jobs   []string `json:"jobs"`
	Error  string   `json:"error"`
}

func viewHold(h *job.Hold) *holdView {
	if h == nil {
		return nil
	}
	return &holdView{h.Reason, h.Tasks, milliseconds(h.Left), append([]string{}, h.Jobs...), h.Broken}
}

type countsView struct {
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	TimedOut  int `json:"timed_out"`
	Lost      int `json:"lost"`
	Skipped   int `json:"skipped"`
}

func viewStatus(s job.Status) statusView {
	return statusView{
		ID: s.ID, Name: s.Name, Tenant: s.Tenant, State: s.State.String(), Class: s.Class, Counts: countsView(s.Counts),
		Scheduler: s.Scheduler, Durable: s.Durable, Paused: s.Paused, Submitted: s.Submitted.UTC(), ElapsedMS: milliseconds(s.Elapsed), Hold: viewHold(s.Hold),
		Suspended: s.Suspended, Awaiting: s.Awaiting, Forecast: viewForecast(&s), Command: s.Command, RetryOf: s.RetryOf, FirstJob: s.FirstJob, RetriedAs: s.RetriedAs,
		SubmittedBy: s.Submitter(), CancelledBy: s.CancelledBy,
	}
}

// ViewStatus is a job's status, ready to be encoded as JSON.
func ViewStatus(s job.Status) any { return viewStatus(s) }

// ViewResult is a task's result, ready to be encoded as JSON.
func ViewResult(r *job.Result) any { return viewResult(r) }

// ViewWorker is a worker, ready to be encoded as JSON.
func ViewWorker(w job.Worker) any { return viewWorker(w) }

// ViewJobs is a page of jobs, ready to be encoded as JSON.
func ViewJobs(page client.JobsPage) any {
	return struct {
		Jobs        []statusView `json:"jobs"`
		Next        string       `json:"next,omitempty"`
		Unreachable []string     `json:"unreachable"`
	}{viewAll(page.Jobs, viewStatus), page.Next, append([]string{}, page.Unreachable...)}
}

type explanationView struct {
	statusView
	Waiting []waitingView `json:"waiting"`
	Learned *learnedView  `json:"learned"`
}

type learnedView struct {
	From           string  `json:"from"`
	Jobs           int     `json:"jobs"`
	Sure           bool    `json:"sure"`
	RunMS          float64 `json:"run_ms"`
	CPUMS          float64 `json:"cpu_ms"`
	PeakMemory     int64   `json:"peak_memory"`
	ReservedMemory int64   `json:"reserved_memory"`
}

func viewLearned(l job.Learned) *learnedView {
	if l == (job.Learned{}) {
		return nil
	}
	return &learnedView{l.From, l.Jobs, l.Sure, milliseconds(l.Took), milliseconds(l.CPU), l.Memory, l.Reserved}
}

type waitingView struct {
	Tasks   int         `json:"tasks"`
	Indexes []int       `json:"indexes"`
	IDs     []string    `json:"ids"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Workers []tallyView `json:"workers"`
}

type tallyView struct {
	Reason  string `json:"reason"`
	Detail  string `json:"detail"`
	Workers int    `json:"count"`
}

// ViewExplanation is the answer of the explain route, ready to be encoded as JSON.
func ViewExplanation(e job.Explanation) any {
	return explanationView{viewStatus(e.Status), viewAll(e.Waiting, func(w job.Waiting) waitingView {
		return waitingView{
			Tasks: w.Tasks, Indexes: w.Indexes, IDs: w.IDs, Reason: w.Reason, Message: w.Message,
			Workers: viewAll(w.Workers, func(t job.Tally) tallyView { return tallyView(t) }),
		}
	}), viewLearned(e.Learned)}
}

type workerView struct {
	Name       string            `json:"name"`
	BootID     reply.BootID      `json:"boot_id"`
	Addr       string            `json:"addr"`
	Slots      int               `json:"slots"`
	Running    int               `json:"running"`
	Short      int               `json:"short"`
	Long       int               `json:"long"`
	Reserved   int               `json:"reserved"`
	Lends      bool              `json:"lends"`
	Lent       int               `json:"lent"`
	Paused     int               `json:"paused"`
	Labels     map[string]string `json:"labels"`
	Funcs      []string          `json:"funcs"`
	Commands   bool              `json:"commands"`
	Draining   bool              `json:"draining"`
	Silent     bool              `json:"silent"`
	Speed      float64           `json:"speed"`
	Cost       float64           `json:"cost"`
	TimeLeftMS float64           `json:"time_left_ms,omitempty"`

	Resources map[string]float64 `json:"resources"`
	Held      map[string]float64 `json:"held"`
}

func viewWorker(w job.Worker) workerView {
	if w.Labels == nil {
		w.Labels = map[string]string{}
	}
	if w.Funcs == nil {
		w.Funcs = []string{}
	}
	return workerView{
		Name: w.Name, BootID: reply.BootID(w.Boot), Addr: w.Addr, Slots: w.Slots, Running: w.Running, Long: w.Long, Reserved: w.Reserved,
		Labels: w.Labels, Funcs: w.Funcs, Commands: w.Commands, Draining: w.Draining, Speed: w.Speed, Cost: w.Cost,
		Resources: w.Resources.Values(), Held: w.Held.Values(), Short: w.Short(), Silent: w.Silent, Lends: w.Lends, Lent: w.Lent, Paused: w.Paused,
		TimeLeftMS: milliseconds(w.TimeLeft),
	}
}

// ViewWorkers is a list of workers, ready to be encoded as JSON.
func ViewWorkers(workers []job.Worker) any {
	return map[string][]workerView{"workers": viewAll(workers, viewWorker)}
}

// viewAll is never nil, so that an empty list is written [].
func viewAll[T, V any](values []T, view func(T) V) []V {
	views := make([]V, len(values))
	for i, value := range values {
		views[i] = view(value)
	}
	return views
}
