package proto

import (
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Structs travel as tuples that tolerate missing and unknown fields, so a new field goes last.
//
//msgp:vartuple AttemptID Assignment Terms Outcome Room Offer Kind Reservation Need Occupancy Flag Audience Usage TenantUsage WorkerInfo
//msgp:vartuple Probe Grant Cancel Stop Settled Withhold Supersede Cleared Superseded JobRef Report Claim WorkerStatus Refusal Steal Moved
//msgp:vartuple Demand Placed Place Vacancy LongLoad Aims Record Finding Planned Bid Pause LentCPU
//msgp:vartuple Reads Reader Input
//msgp:vartuple Hold HoldTerms Held Run
//msgp:vartuple Provider Unserved
//msgp:vartuple Files Source Locate Located Fetched Free Discard GivenBack

// NodeID is a daemon's boot id. Zero is no node.
type NodeID uint64

// JobID numbers the jobs of one scheduler, from 1.
type JobID uint64

// GroupID numbers the groups of one scheduler, from 1. A group is the tasks of a job that have
// the same Need. An id may also name a backlog: all the groups of one Kind.
type GroupID uint64

// Lane says which slots a task may take.
type Lane uint8

// The lanes, from the least restricted.
const (
	ShortLane    Lane = iota // any slot
	StatedLane               // of a short job that has not been seen to be quick: any but the lent slots that are kept for those
	PilotLane                // of an unproven job that holds no slot: a general or a pilot slot
	UnprovenLane             // a general slot
	LongLane                 // a general slot that no other lane wants
)

// Want counts waiting tasks by lane.
type Want [5]int

// AttemptID names one try of a task at its owner.
type AttemptID struct {
	Job    JobID
	Index  int
	Number int
}

// Assignment binds a task to a worker.
type Assignment struct {
	ID    AttemptID
	Ahead bool // it is tiny, and may wait a moment for a slot
	Task  job.Task
	Files *Files // nil unless it runs in a folder of its own
	Terms
}

// Terms is the part of an assignment that the tasks of a batch mostly have in common.
type Terms struct {
	Lane     Lane
	Streamed bool // a client takes all of its output, not only what is retained
	Timeout  time.Duration
	Kind     *Kind // from an assorted backlog, whose own says nothing of its tasks
	// LongAfter is the time from which it counts as long, whatever its lane. Zero is never.
	LongAfter time.Duration
	Slow      bool // it is short only beside the cluster's long work, and so lends its slot to the short lane
	Yield     Yield
	Worn      bool // it has been restarted so often that it shares with guests, and is restarted only for a higher priority
	Priority  int
	Depth     int           // of its job, in a nest of jobs that tasks have submitted
	Expected  time.Duration // its run time, if that is known and it is not quick
	Shared    *job.Blob
	Open      bool       // its job takes more tasks
	FirstID   string     // of its job, if that has moved
	JobTasks  int        // how many tasks its job has
	Audit     *job.Audit // its job's
	// LearnedMemory says that the memory of its kind was not declared, and so is no limit.
	LearnedMemory bool
}

// Files is what a task finds in its folder, and what it gives back: its job's and its own, and what the tasks in its after returned.
type Files struct {
	Send   []Source // of manifests
	Return []string
	Common int      // so many of Send, at its front, are the job's
	From   []string // so many of Send, at its end, are from the tasks with these ids
}

// Source is a blob, and a worker that has it. If there is none, the job's owner has it.
type Source struct {
	Blob   job.Blob
	Worker NodeID
	Addr   string
}

// Yield is what a host gives up.
type Yield uint8

// The yields. The zero one is the default.
const (
	ShareYield Yield = iota
	SuspendYield
	RestartYield
	NoYield
)

// Bid asks for the room of other tasks: hosts of a lower priority, and tasks of a lesser depth that wait for a job.
type Bid struct {
	Priority int
	Depth    int
	Tasks    int
	Long     bool
}

// Pause says why an attempt does not run at present, or that it runs again.
type Pause struct {
	ID  AttemptID
	Why job.Pause
}

// Outcome is how an attempt ended.
type Outcome struct {
	ID      AttemptID
	State   job.State
	Ran     time.Duration
	Output  []byte `msg:",zerocopy"`
	Process *job.Process
	Fault   *job.Fault
	Kept    bool // until it is settled
	Lingers bool // the attempt has yet to stop, which a later report says
	Lent    bool // it has lent its slot, so its time says nothing of the worker's speed
	Made    *job.Made
	Added   []job.Task
	Used    *job.Usage // nil if it was not measured
	Crowded bool       // it failed only since its machine was short of memory, so it may run again at no cost
}

// Room counts free slots, and how many of them each restricted lane may take.
type Room struct {
	Slots   int
	General int
	Pilots  int // general slots included
	Stated  int // those of pilots included
}

// Offer is the room and the resources that a worker has free.
type Offer struct {
	Room Room
	Free job.Resources
	Lent LentCPU
}

// LentCPU is the declared CPU that guests may have beyond what is free: those of the short lane, and the others.
type LentCPU struct{ Short, Stated int64 }

// Kind is the tenant and the size of the tasks in a message. Nil is one slot of the default tenant.
// It is never changed in place.
type Kind struct {
	Tenant    string // empty for the default
	Weight    float64
	Slots     int // one if zero
	Resources job.Resources
	Seclusion time.Duration // for so long before and after its start, no other task starts on its worker
}

// Reservation is what a scheduler asks a worker to keep in its queue.
type Reservation struct {
	Group    GroupID // or a backlog; zero for the plain one
	Want     Want
	Priority int
	Due      time.Duration // from now
	Mean     time.Duration // the estimate, for policies that reorder or place by it
	Kind     *Kind
	Narrow   bool // the tasks that it was sent for fit few workers
	Bid      *Bid // nil unless some of them may displace others; never changed in place
}

// Need is what a task asks of a worker.
type Need struct {
	Func      string // empty for a command
	Require   []job.Constraint
	Avoid     []NodeID // set aside for the job, in order
	Size      job.Resources
	Prefer    []job.Constraint // if there are any, the worker must meet one
	Seclusion time.Duration    // see Kind
	Lasts     time.Duration    // at speed 1; a worker with a time limit must have more left
	Learned   bool             // the memory in Size is, and was not declared
}

// Occupancy is a worker's long tasks. It is gossiped.
type Occupancy struct {
	Version uint64
	Long    int // slots
	Held    job.Resources
	Sought  bool // work that fits few workers has lately found it full
	Lends   int  // how many of the long slots take a guest
	Yields  bool // some host would give way to a higher priority
	Lowest  int  // the lowest priority of those
	// NextEnd is when the first long task should end, and NextTakes for how long it will have run by then.
	NextEnd, NextTakes time.Duration
	SmallestJob        int // the fewest tasks that the job of a long task has
}

// SmallJob is the number of tasks under which a job's hosts are the last to be asked for their slots.
const SmallJob = 4

// Flag is a scheduler's backlog. It is gossiped, and lowered when it wants nothing.
type Flag struct {
	Version  uint64
	Backlogs []Reservation
	Odds     float64 // that an idle worker should answer
	// Only keeps the workers that could run none of a backlog from asking for it.
	Only []Audience
}

// Audience is some of the workers that a backlog is for. A backlog with none is for all.
type Audience struct {
	Group   GroupID
	Require []job.Constraint
}

// Usage is what a scheduler's tenants hold. It is gossiped.
type Usage struct{ Tenants []TenantUsage }

// TenantUsage is what one tenant holds.
type TenantUsage struct {
	Tenant    string
	Slots     int
	Resources job.Resources
	Waiting   bool
	Turnover  float32 // about how many of its slots come free in a second
	// Wants is the slots that its waiting tasks could use, and Asks those of its leases that may not gather yet.
	Wants, Asks int
	Leased      float32 // the share of the cluster that its open leases hold
	// Surcharge is the further slots that it is charged for, and Overstaying those of its guests that have turned long.
	Surcharge, Overstaying int
}

// WorkerInfo is what does not change in a worker's life.
type WorkerInfo struct {
	ID        NodeID
	Name      string
	Addr      string
	Slots     int
	Labels    map[string]string
	Funcs     []string
	Commands  bool
	Resources job.Resources
	Speed     float64  // a task takes its estimate over this; zero means 1
	Cost      float64  // of a slot-second
	Lends     bool     // if the policy does
	RunCode   []string // those of Funcs that may run code of their caller's choosing
	// Stay is zero without a time limit. It is for how long tasks could run from its first link on, and Left for how long from this one.
	Stay, Left time.Duration
}

// Provider is what an allocator could add to a cluster.
type Provider struct {
	ID, Name string
	Workers  []WorkerInfo // one of each kind, as it would be when it joined
	Most     int          // workers at once
	Note     string       // why they are slow to come, if that is known
}

// Unserved is tasks that lack only a slot.
type Unserved struct {
	Need  Need
	Tasks int
	Takes time.Duration // each, or very long if that is not known
	Apart bool          // each needs a worker of its own
}

// Probe leaves a reservation, and may carry tasks for slots that are free at once.
type Probe struct {
	Reservation Reservation
	Tasks       Assignments
	Refusals    int // how often a worker with long work may still refuse it
}

// Grant answers the worker's oldest claim, with tasks or with none, and says what still waits.
type Grant struct {
	Reservation Reservation
	Tasks       Assignments
	Settled     []AttemptID
}

// Cancel withdraws a reservation.
type Cancel struct{ Group GroupID }

// Stop ends the attempts of a job. The owner has written them off, so no outcome is due.
type Stop struct{ Job JobID }

// Settled names attempts of which the owner needs no further word: it has their outcomes, or has
// written them off.
type Settled struct{ Attempts []AttemptID }

// Withhold has a worker keep what comes free for one task of a group. One that wants none ends that.
type Withhold struct{ Reservation Reservation }

// Supersede has a worker stop the attempts of a job's former selves.
type Supersede struct {
	Job    JobID
	Former []JobRef
}

// Cleared answers a Supersede, once those attempts have stopped.
type Cleared struct{ Job JobID }

// Superseded tells an owner that its job has moved to another.
type Superseded struct{ Job JobID }

// JobRef names a job across the cluster.
type JobRef struct {
	Owner NodeID
	Job   JobID
}

// Claim asks for tasks to fill room that the worker holds meanwhile, counted in such tasks.
type Claim struct {
	Group     GroupID
	Long      bool
	Room      Room
	RoundTrip time.Duration // as the worker has measured it
	Size      time.Duration // the estimate of the task that the central planned for the slot
	Offer     *Offer        // for an assorted backlog: all that is free. Room then only limits their number.
	Bid       *Bid          // the one that it answers, if the room is that of other tasks
	Task      int           // as in the Place that it follows
}

// Report is all that a worker has to tell an owner at one moment.
type Report struct {
	Outcomes  Outcomes
	Returned  []AttemptID // handed back unstarted
	Late      bool        // some were granted ahead, and their moment passed
	Claims    []Claim
	Room      Room        // free and unclaimed
	Occupancy *Occupancy  // nil while it has never changed
	Stopped   []AttemptID // those for which no outcome was due any more
	Overdue   []AttemptID // those that have run for their LongAfter
	Restarted []AttemptID // those that were ended to make room, and have stopped
	Pauses    []Pause
	GivenBack []GivenBack
}

// GivenBack is an attempt that has stopped, since its worker's store or disk had no room for it.
type GivenBack struct {
	ID    AttemptID
	Begun bool
}

// WorkerStatus is what changes rarely about a worker.
type WorkerStatus struct {
	Reserved int
	Pilots   int
	Draining bool
	Stated   int
}

// Locate asks an owner from where to fetch a value, or one of a job's large files. The owner spreads
// the askers over those that have it or are fetching it, so the asker must serve it to others as it arrives.
type Locate struct {
	Ask     uint64
	Attempt AttemptID
	Value   *job.ValueID
	File    Source // without a Value: the blob, and the worker that returned it, if any
	Failed  NodeID // the last source, which did not give it
}

// Located answers a Locate. There is no answer if the value is lost, since the attempt is then stopped, and runs again after its maker.
type Located struct {
	Ask     uint64
	Source  Source
	Index   int    // of a value's task
	Later   bool   // there is no source at present, so ask again in a moment
	Problem string // why there never will be
}

// Fetched tells an owner that a worker has all of what it located.
type Fetched struct {
	Job JobID
	Ref job.Ref
}

// Free lets a worker delete the values of some of a job's tasks, or with none of all of them.
type Free struct {
	Job   JobID
	Tasks []int
}

// Discard tells a worker that a job has let go of some blobs that it kept for its tasks.
type Discard struct {
	Blobs []job.Blob
}

// LongMap lists, in order, the workers that had long work at a central's placement.
type LongMap []NodeID

// Refusal turns a probe away from a worker with long work.
type Refusal struct {
	Group      GroupID
	Refusals   int
	Map        LongMap
	MapVersion uint64
}

// Steal asks a worker for reservations that are stuck behind long work.
// One that has none passes it on, while tries are left.
type Steal struct {
	Thief NodeID
	Tries int
}

// Moved tells an owner that a reservation was stolen. The owner hands it to the thief, so that
// no reservation is ever in flight between workers, where its loss would go unnoticed.
type Moved struct {
	Group GroupID
	Count int
	Thief NodeID
}

// Demand tells the central of a group's long tasks: all that wait or, under a policy that places
// at once, those that are not placed yet.
type Demand struct {
	Group    GroupID
	Need     Need
	Tasks    int
	Priority int
	Age      time.Duration
	Mean     time.Duration
	Tenant   string
	Weight   float64
	Deadline time.Duration // from the job's arrival, if it is near
	Aims     *Aims
	News     []Finding
	Reads    *Reads // nil unless it asks to be placed near its data
}

// Reads is a demand's tasks, in their order, and what they read.
type Reads struct {
	Tasks  []Reader
	Inputs []Input
}

// Reader is a waiting task.
type Reader struct {
	Index  int
	Takes  time.Duration
	Path   time.Duration // from its start to the end of the last task that comes after it
	Inputs []int
}

// Input is a file or a value, or several that go together.
type Input struct {
	Bytes   int64
	Holders []NodeID // the workers that have it, or are about to
}

// Aims is what a demand's plan must know besides its mean.
type Aims struct {
	Sizes    []time.Duration // the estimate of each waiting task, if they have their own
	Scale    float64         // what finished tasks took, over theirs
	QoS      job.QoS         // with the group's part of what is left of the budget
	Budgeted bool
	Within   time.Duration // zero without a deadline
}

// Record is how a worker has been measured to differ from the others. Zero is no difference.
type Record struct {
	Slower  float64 // the share by which tasks take longer than its speed says
	Failure float64 // the share of attempts that fail
}

// Finding is a change in what an owner has measured.
type Finding struct {
	Worker NodeID
	Record Record
}

// Planned tells an owner when a group's waiting tasks should all have ended, for its forecast.
type Planned struct {
	Group GroupID
	Ends  time.Duration // from now
}

// Placed tells an owner that the central has sent out all that it will of a group's demand, or
// with no group, of every one. The owner asks again for tasks that go on waiting.
type Placed struct{ Group GroupID }

// Place gives a worker a reservation for an owner's long tasks.
type Place struct {
	Owner      NodeID
	Group      GroupID
	Tasks      int
	Guaranteed bool          // for the long share, so it may wait for a slot
	Mean       time.Duration // or, under a plan, the estimate of the one task
	Map        LongMap
	MapVersion uint64
	Siblings   int // the tasks that were placed together, at all workers
	Kind       *Kind
	Task       int  // one more than the index of the task that is meant, or zero for any
	Bid        *Bid // nil unless it takes the room of lower work
}

// Vacancy tells the central of room for long tasks beyond what it was told before.
type Vacancy struct {
	Free       int
	Guaranteed int
	Declined   *Place // it found no room
	Resources  job.Resources
	Occupancy  *Occupancy // with Declined: how much of the room long tasks have taken
}

// LongLoad tells a central that places at once what long work a worker has left.
type LongLoad struct {
	Tasks int
	Work  time.Duration
}

// Hold asks a worker for the slots of a lease, in place of all that the owner has asked before.
// One that neither wants nor names any gives them all back.
type Hold struct {
	Job     JobID
	Version int // of the question, which the answers repeat
	Terms   HoldTerms
	// While the lease gathers, it wants so many slots, and keeps at most so many of those that it has.
	Want, Keep int
	// Once it is granted, it names the slots that it keeps here. A gang also names the host of each of its tasks.
	Slots []int
	Hosts []string
}

// HoldTerms is what a lease's slots are, and where it stands among the leases that gather.
type HoldTerms struct {
	Kind     *Kind
	Priority int
	Since    int64 // when it began to gather, by its owner's wall clock. A wrong clock only changes its turn.
	Size     int
	Yield    Yield
	Borrows  bool // it may take the reserve
	Open     bool // it is no gang, and so may never end
	Depth    int  // of its job
	Rank     int  // comes before Since, the highest first
}

// Held answers a Hold, and comes again whenever the answer changes.
type Held struct {
	Job     JobID
	Version int // zero if nobody has asked, as on a new link
	// While the lease gathers: how many slots it has, and how many the leases before it leave it. Reach is how many
	// it could have beside the open leases, and Sure how many also beside the tasks that wait for a job.
	Has, Allotted, Reach, Sure int
	Slots                      []int  // once it is granted
	Why                        string // why a slot has just gone, if there is more to say than that
}

// Run starts a task in a slot of its job's lease. It is handed back if the worker has no such slot.
type Run struct {
	Slot int
	Task Assignment
}
