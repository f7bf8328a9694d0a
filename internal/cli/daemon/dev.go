package daemon

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/executor"
	nodedaemon "github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/token"
)

// maxDevWorkers keeps the workers' sockets within a usual limit on open files.
const maxDevWorkers = 128

// Dev is the command line of `harrier dev`.
type Dev struct {
	Listen    string `default:"127.0.0.1:7420" help:"Serve the HTTP API and the links here."`
	Advertise string `placeholder:"HOST" help:"The host at which others reach this cluster (default: that of the listen address)."`
	Workers   int    `default:"4" help:"The number of workers."`
	Slots     int    `default:"2" help:"The slots of each worker."`
	JSON      bool   `name:"json" help:"Announce the cluster as one line of JSON."`
	Local     bool   `hidden:""`
	LendingFlags
	ResourceFlags
	ExecutorFlags
	SchedulingFlags
	ProcessFlags
}

// Help is the text under the summary.
func (*Dev) Help() string {
	return `It is a real cluster: other schedulers and workers can join it. It prints a link to its web page.

Examples:

	harrier dev
	harrier dev --listen 127.0.0.1:0 --workers 8 --slots 1

Each flag has a variable, such as HARRIER_DEV_WORKERS.`
}

// Run serves until a signal comes.
func (c *Dev) Run(p *command.Process) error {
	if c.Local {
		return c.runLocal(p)
	}
	forgetLocalCluster()
	return c.run(p, func(addr, pageToken string) error { return c.announce(p, addr, pageToken) })
}

func (c *Dev) run(p *command.Process, announce func(addr, pageToken string) error) error {
	resources, err := c.resources()
	if err != nil {
		return err
	}
	config, err := c.schedulerConfig()
	switch {
	case err != nil:
		return err
	case c.Workers < 0 || c.Workers > maxDevWorkers:
		return invalid("--workers: it must be from 0 to %d; for more room, raise --slots", maxDevWorkers)
	case c.Slots < 1:
		return invalid("--slots: a worker needs at least 1")
	}
	start := executor.Start
	if c.Local {
		start = executor.StartUnwatched // the command is the interpreter that has just started this process
	}
	return c.serve(p, false, func(h *host) error {
		funcs, err := c.funcs(p.Stop, h, start)
		if err != nil {
			return err
		}
		config.Config = nodedaemon.Config{Listen: c.Listen, Advertise: c.Advertise, Token: h.secret, TLS: h.tls, Insecure: c.Insecure, StoreDir: c.StoreDir, StoreSize: int64(c.StoreSize), Logger: h.log}
		config.Central, config.MetricsListen = true, c.MetricsListen
		// The link stays in the terminal and the browser's history, so its token is one that ends with this process.
		// The page knows it by its prefix, and so can say that the link has expired.
		config.PageToken = "dev-" + token.New()
		s, err := scheduler.Start(p.Stop, config)
		if err != nil {
			return err
		}
		h.add("scheduler", s)
		// Whoever can reach the scheduler, and trusts its certificate, can do so with the workers.
		member := config.Config
		member.MetricsListen, member.PageToken = "", ""
		listenHost, _, _ := net.SplitHostPort(c.Listen) // the scheduler has checked it
		member.Listen, member.Join = net.JoinHostPort(listenHost, "0"), []string{s.Addr()}
		if host, _, err := net.SplitHostPort(c.Advertise); err == nil {
			member.Advertise = host
		}
		for i := range c.Workers {
			member.Name = fmt.Sprintf("dev-%d", i+1)
			if c.StoreDir != "" { // a store has one daemon
				member.StoreDir = filepath.Join(c.StoreDir, member.Name)
			}
			w, err := worker.Start(p.Stop, worker.Config{
				Config: member, Slots: c.Slots, Lend: c.Lend, Funcs: funcs, Resources: resources, Sibling: i, Siblings: c.Workers,
				Suspendable: h.executors.Serves, SafeExecutors: c.SafeExecutor, DismissIdle: h.executors.DismissIdle,
			})
			if err != nil {
				return err
			}
			h.add("worker", w)
		}
		return announce(s.Addr(), config.PageToken)
	})
}

func (c *Dev) origin(addr string) string {
	if c.TLSDir != "" {
		return "https://" + addr
	}
	return "http://" + addr
}

func (c *Dev) pageLink(addr, pageToken string) string { return c.origin(addr) + "/#token=" + pageToken }

func (c *Dev) announce(p *command.Process, addr, pageToken string) error {
	link := c.pageLink(addr, pageToken)
	if c.JSON {
		return json.NewEncoder(p.Stdout).Encode(map[string]any{"addr": addr, "page": link, "workers": c.Workers, "slots": c.Slots})
	}
	flags, url := "", "'"+c.origin(addr)
	if c.TokenFile != "" {
		flags = fmt.Sprintf(" --token-file %q", c.TokenFile)
	}
	if c.TLSDir != "" {
		flags += fmt.Sprintf(" --tls-dir %q", c.TLSDir)
		url = fmt.Sprintf("--cacert %q %s", filepath.Join(c.TLSDir, certs.CAFile), url)
	}
	_, err := fmt.Fprintf(p.Stdout, `Harrier is ready at %[1]s, with %[2]s of %[3]s. Watch it at:

  %[6]s

In another terminal, try:

  harrier run --addr %[1]s%[4]s -- echo hello ::: a b c

  curl -H "Authorization: Bearer $(harrier token%[4]s)" %[5]s/v1/jobs?wait=true' \
    -d '{"tasks": [{"command": ["echo", "hello"]}]}'

Press Ctrl-C to stop.
`, addr, english.Plural(c.Workers, "worker", ""), english.Plural(c.Slots, "slot", ""), flags, url, link)
	return err
}
