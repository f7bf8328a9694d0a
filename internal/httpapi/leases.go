package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

// defaultTTL brings the slots of a holder that has died back within five seconds.
const defaultTTL = 4 * time.Second

type leaseView struct {
	ID      string     `json:"id"`
	State   string     `json:"state"`
	Message string     `json:"message"`
	Version int        `json:"version"`
	TTLMS   float64    `json:"ttl_ms"`
	Slots   []slotView `json:"slots"`
}

type slotView struct {
	Slot    int      `json:"slot"`
	State   string   `json:"state"`
	Worker  string   `json:"worker"`
	Host    string   `json:"host"`
	DueMS   *float64 `json:"due_ms"`
	Message string   `json:"message"`
}

func viewLease(id string, state job.LeaseState) leaseView {
	v := leaseView{ID: id, State: "waiting", Message: cmp.Or(state.Ended, state.Waiting), Version: state.Version, TTLMS: milliseconds(state.TTL), Slots: []slotView{}}
	if state.Ended != "" {
		v.State = "ended"
	} else if state.Granted {
		v.State = "granted"
	}
	for number, s := range state.Slots {
		v.Slots = append(v.Slots, slotView{Slot: number, State: s.State.String(), Worker: s.Worker, Host: s.Host, Message: s.Why})
		if s.State == job.SlotRecalled {
			v.Slots[number].DueMS = new(milliseconds(s.Due))
		}
	}
	return v
}

// leaseFields has those of a job that also suit a lease.
var leaseFields = append([]field[request]{
	{"slots", func(r reader, q *request) error { return r.integer(setter(&q.spec.Lease.Slots)) }},
	{"func", func(r reader, q *request) error { return r.text(&q.spec.Lease.Func) }},
	{"ttl", func(r reader, q *request) error { return r.duration(setter(&q.spec.Lease.TTL)) }},
	{"grace", func(r reader, q *request) error { return r.duration(setter(&q.spec.Lease.Grace)) }},
}, jobFieldsNamed("name", "tenant", "priority", "require", "resources", "spread", "together", "timeout", "yield", "wait_for_workers", "retain", "depth")...)

var leasedTasks = &dialect{job: jobFieldsNamed("tasks"), task: plainJobs.task}

func jobFieldsNamed(names ...string) []field[request] {
	return slices.DeleteFunc(slices.Clone(jobFields), func(f field[request]) bool { return !slices.Contains(names, f.name) })
}

// withBody reads a body before the question, since that watches the connection for a hang-up.
func (a api) withBody(ctx *fasthttp.RequestCtx, ask func(present context.Context, body []byte) (any, error)) error {
	u := upload{budget: a.bodies}
	defer u.release()
	body, err := u.readFrom(ctx)
	if err != nil {
		return err
	}
	return question(func(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
		return ask(present, bytes.TrimPrefix(body, []byte("\uFEFF")))
	})(ctx)
}

func (a api) takeLease(ctx *fasthttp.RequestCtx) error {
	return a.withBody(ctx, func(present context.Context, body []byte) (any, error) {
		q := request{spec: job.Spec{AtMostOnce: true, Lease: &job.Lease{}}}
		if err := readBody(body, `a lease; write it like {"slots": 2}`, leaseFields, &q); err != nil {
			return nil, job.Errorf(job.Invalid, "lease: %v", err)
		}
		q.spec.Lease.TTL = cmp.Or(q.spec.Lease.TTL, defaultTTL)
		id, err := a.client.TakeUntiedLease(present, q.spec)
		if err != nil {
			return nil, err
		}
		markAccepted(ctx, id)
		ctx.Response.Header.Set(fasthttp.HeaderLocation, "/v1/leases/"+id)
		state, err := a.client.WatchLease(present, id, 0)
		return viewLease(id, state), err
	})
}

func (a api) lease(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	after, err := queryNumber(ctx.QueryArgs(), "after", 0, 0, 1<<31-1)
	if err != nil {
		return nil, err
	}
	state, err := a.client.WatchLease(present, jobID(ctx), after)
	return viewLease(jobID(ctx), state), err
}

func (a api) renewLease(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	state, err := a.client.RenewLease(present, jobID(ctx))
	return viewLease(jobID(ctx), state), err
}

func (a api) endLease(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	if _, err := a.client.WatchLease(present, jobID(ctx), 0); err != nil { // so that no other job is cancelled by mistake
		return nil, err
	}
	if _, err := a.client.Cancel(present, jobID(ctx)); err != nil {
		return nil, err
	}
	return a.lease(present, ctx)
}

func (a api) giveBackSlot(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	slot, err := slotNumber(ctx)
	if err != nil {
		return nil, err
	}
	state, err := a.client.RenewLease(present, jobID(ctx), slot)
	return viewLease(jobID(ctx), state), err
}

type addedView struct {
	First int `json:"first"`
}

func (a api) runInSlot(ctx *fasthttp.RequestCtx) error {
	return a.withBody(ctx, func(present context.Context, body []byte) (any, error) {
		slot, err := slotNumber(ctx)
		if err != nil {
			return nil, err
		}
		q, err := leasedTasks.parse(body)
		if err != nil {
			return nil, err
		}
		for i := range q.tasks {
			made(&q.tasks[i].Overrides).Slot = slot
		}
		if _, err := a.client.WatchLease(present, jobID(ctx), 0); err != nil { // so that they go to no other open job
			return nil, err
		}
		first, err := a.client.AddToLease(present, jobID(ctx), q.tasks)
		ctx.SetStatusCode(fasthttp.StatusAccepted)
		return addedView{first}, err
	})
}

func slotNumber(ctx *fasthttp.RequestCtx) (int, error) {
	text, _ := ctx.UserValue("slot").(string)
	slot, err := strconv.Atoi(text)
	if err != nil {
		return 0, job.Errorf(job.Invalid, "%q is not a slot's number; write its place in the lease, from 0", shown(text))
	}
	return slot, nil
}
