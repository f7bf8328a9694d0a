package daemon

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

const (
	profilePath      = "/debug/pprof/"
	longestRecording = 300 // seconds
)

// serveProfile answers in the form that `go tool pprof` reads. Importing net/http/pprof would do that too,
// but also on the default mux of every program that embeds a daemon, with no token.
func (m *Member) serveProfile(ctx *fasthttp.RequestCtx, name string) error {
	if err := reply.OnlyGet(ctx); err != nil {
		return err
	}
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	switch name {
	case "":
		fmt.Fprintln(ctx, "profile\ntrace")
		for _, p := range pprof.Profiles() {
			fmt.Fprintln(ctx, p.Name())
		}
		return nil
	case "profile":
		return m.recordProfile(ctx, "30", pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return m.recordProfile(ctx, "1", trace.Start, trace.Stop)
	}
	profile := pprof.Lookup(name)
	if profile == nil {
		return job.Errorf(job.NotFound, "%.100q is not a profile; %s lists them", name, profilePath)
	}
	if ctx.QueryArgs().Has("seconds") {
		return job.Errorf(job.Invalid, "query: seconds: only profile and trace take it; fetch %s twice, and give go tool pprof the first as -base", name)
	}
	if ctx.QueryArgs().GetBool("gc") {
		runtime.GC()
	}
	debug := ctx.QueryArgs().GetUintOrZero("debug")
	if debug == 0 {
		ctx.SetContentType("application/octet-stream")
	}
	return profile.WriteTo(ctx, debug)
}

func (m *Member) recordProfile(ctx *fasthttp.RequestCtx, usual string, start func(io.Writer) error, stop func()) error {
	text := cmp.Or(string(ctx.QueryArgs().Peek("seconds")), usual)
	seconds, err := strconv.ParseFloat(text, 64)
	if inRange := seconds > 0 && seconds <= longestRecording; err != nil || !inRange {
		return job.Errorf(job.Invalid, "query: seconds: %.100q is not a number above 0 and up to %d", text, longestRecording)
	}
	if err := start(ctx); err != nil {
		return job.Errorf(job.Overloaded, "%v; wait for that recording to end", err)
	}
	_ = Pause(m.Node.Life, time.Duration(seconds*float64(time.Second))) // a daemon that stops gives what it has
	stop()
	ctx.SetContentType("application/octet-stream")
	return nil
}
