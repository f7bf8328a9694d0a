package job

import "fmt"

//msgp:vartuple Error

// Code is the kind of a refusal. It is an error itself, so that errors.Is can match on it.
type Code string

// The codes, as the HTTP API prints them.
const (
	Invalid       Code = "invalid"
	Unauthorized  Code = "unauthorized"
	Forbidden     Code = "forbidden"
	NotFound      Code = "not_found"
	JobLost       Code = "job_lost"
	TooLarge      Code = "too_large"
	Unschedulable Code = "unschedulable"
	Overloaded    Code = "overloaded"
	Unavailable   Code = "unavailable"
)

func (c Code) Error() string { return string(c) }

// Error is a refusal whose message names the cause and the remedy.
type Error struct {
	Code    Code
	Message string
	// Lasting says of an overload or a stopped scheduler that it may take days to pass, and of a loss that it is for good, so that a client
	// does not wait for that.
	Lasting bool `json:"-"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap exposes the code to errors.Is and errors.As.
func (e *Error) Unwrap() error { return e.Code }

// LostWith is the error for a job that its scheduler has given up. Nobody knows how far the job got.
func LostWith(id, scheduler string) *Error {
	lost := Errorf(JobLost, "job %s and its results were lost with its scheduler, %s; %s", id, scheduler, mayHaveRun)
	lost.Lasting = true
	return lost
}

// GoneWith is the error for a job of which no scheduler in the cluster knows.
func GoneWith(id, scheduler string) *Error {
	return Errorf(JobLost, "job %s has expired, or was lost with its scheduler, %s; if that has logged that it keeps its jobs for its restart, "+
		"start it again; otherwise %s", id, scheduler, mayHaveRun)
}

const mayHaveRun = "some or all of its tasks may have run, so submit it again only if they can be repeated"
