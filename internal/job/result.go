package job

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

//msgp:vartuple Result Process Fault Usage

// State is where a job or a task stands.
type State uint8

// A task ends in any state from Succeeded on; a job in Succeeded, Failed or Cancelled.
const (
	Pending State = iota
	Running
	Succeeded
	Failed
	Cancelled
	TimedOut
	Lost
	Skipped
)

func (s State) String() string {
	names := [...]string{"pending", "running", "succeeded", "failed", "cancelled", "timed_out", "lost", "skipped"}
	if int(s) < len(names) {
		return names[s]
	}
	return "unknown"
}

// Ended reports whether the state is final.
func (s State) Ended() bool { return s >= Succeeded }

// Failure reports whether a task failed, timed out or was lost.
func (s State) Failure() bool { return s == Failed || s == TimedOut || s == Lost }

// Result is how one task ended.
type Result struct {
	Index   int
	ID      string
	State   State
	Worker  string
	Attempt int           // from 1; 0 if the task never started
	Queued  time.Duration // from acceptance to the start of this attempt
	Ran     time.Duration
	Output  []byte   `msg:",zerocopy"` // a function's return value
	Process *Process // set if a command started
	Fault   *Fault   // set unless the task succeeded
	Boot    uint64   // the worker's id
	Made    *Made
	Added   []Task // that the task asks its open job's caller to add
	Used    *Usage // nil if the attempt was not measured
}

// Usage is what an attempt's processes took of their machine.
type Usage struct {
	PeakMemory int64         // in bytes
	CPU        time.Duration // of user and system
}

// MaxInlineOutput is how many bytes a command may print, to both streams together, for them to travel in its result.
const MaxInlineOutput = 64 << 10

// Process is what a command left behind.
type Process struct {
	ExitCode  int // 128 plus the signal, if one ended the process
	Signal    int
	Stdout    []byte `msg:",zerocopy"`
	Stderr    []byte `msg:",zerocopy"`
	Truncated bool
	// Chunked says that all the output also travelled as chunks, ahead of this result.
	Chunked bool
	// ChunksCut says that even the chunks are not all of it.
	ChunksCut bool
	// Killed names the programs that the command left running when it exited, and that had to be ended.
	Killed []string
	// Stored says that the output was too large for a result. It is in the store of the job's owner, and Stdout and Stderr
	// are empty until a client fills them in.
	Stored bool
	// StdoutSize and StderrSize are those of the whole streams, if they are stored.
	StdoutSize, StderrSize int64
}

// DescribeKilled puts Killed in words that are safe to print.
func (p *Process) DescribeKilled() string {
	return fmt.Sprintf("killed what it left running, %q; a script must wait for the work that it starts", p.Killed)
}

// Fault says why a task did not succeed.
type Fault struct {
	Code    string
	Message string
}

// The codes of a Fault.
const (
	FaultExit          = "exit_status"  // the command exited with a status other than 0
	FaultStart         = "start_failed" // the command could not be started
	FaultError         = "error"        // the function returned an error
	FaultPermanent     = "permanent"    // the same, and it asked not to be retried
	FaultPanic         = "panic"
	FaultTooLarge      = "output_too_large"
	FaultStore         = "store_failed" // a store was full or broken, so the output is not whole
	FaultTimeout       = "timeout"
	FaultDeadline      = "deadline"
	FaultCancelled     = "cancelled"
	FaultTaskCancelled = "task_cancelled" // by itself, while its job went on
	FaultHalted        = "halted"         // cancelled because too many other tasks failed
	FaultGang          = "gang_failed"    // another task of its gang did not succeed
	FaultLost          = "lost"
	FaultFiles         = "files_failed"    // a file or a value could not be fetched, or given back
	FaultOverMemory    = "memory_exceeded" // it passed the memory that it declared
	FaultOutOfMemory   = "out_of_memory"   // its machine ran out
	FaultSkipped       = "skipped"         // a task that it comes after did not succeed
	FaultAfterJobs     = "after_jobs"      // a job that its job comes after did not succeed
)

// TaskCancelled is the fault of a task that was cancelled by itself.
func TaskCancelled() *Fault {
	return &Fault{Code: FaultTaskCancelled, Message: "the task was cancelled"}
}

// Stream tells a command's two outputs apart.
type Stream uint8

// The streams of a command.
const (
	Stdout Stream = iota
	Stderr
	// Notices is what an executor's process has to say to its own client, beside its output. It is never stored.
	Notices
)

// ParseJobStates reads the names of states that a job can have.
func ParseJobStates(names []string) ([]State, error) { return parseStates(names, "job", Cancelled) }

// ParseTaskStates reads the names of states that a task can have.
func ParseTaskStates(names []string) ([]State, error) { return parseStates(names, "task", Skipped) }

func parseStates(names []string, of string, last State) (states []State, err error) {
	var known []string
	for state := range last + 1 {
		known = append(known, state.String())
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("%.60q is not a %s's state; write %s or %v", name, of, strings.Join(known[:last], ", "), last)
		}
		states = append(states, State(i))
	}
	return slices.Compact(slices.Sorted(slices.Values(states))), nil
}
