package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/daemon"
	"github.com/harrier-sched/harrier/internal/core/alloc"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/launch"
	"github.com/harrier-sched/harrier/internal/slurm"
)

const (
	defaultSlurmWorkers = 10
	defaultSlurmLimit   = time.Hour
	mostAllocated       = 10_000
)

var allocName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$`)

// allocCommand has the flags that its two launchers share.
type allocCommand struct {
	Slurm allocSlurmCommand `cmd:"" help:"Start workers as Slurm jobs."`
	SSH   allocSSHCommand   `cmd:"" name:"ssh" help:"Start workers on hosts that ssh reaches."`

	Name       string `placeholder:"NAME" help:"Tells this allocator from others, and is its workers' label alloc (default: slurm or ssh)."`
	MaxWorkers *int   `placeholder:"N" help:"The most workers at once, with those that are queued (default: 10 under Slurm, or one for each host)."`
	MaxQueued  int    `default:"4" placeholder:"N" help:"The most workers that are queued or starting (default: 4)."`
	Dir        string `placeholder:"DIR" help:"Keep the lock and the workers' logs under DIR (default: ~/.local/state/harrier)."`

	IdleTimeout time.Duration     `group:"Each worker" default:"5m" help:"It leaves when it has had no work for this long."`
	TimeLimit   time.Duration     `group:"Each worker" placeholder:"DURATION" help:"It has left after this long (default: 1h under Slurm, or never)."`
	Slots       *int              `group:"Each worker" placeholder:"N" help:"Its slots, and under Slurm its CPUs (default: one for each CPU that it finds)."`
	Label       map[string]string `group:"Each worker" mapsep:"," placeholder:"KEY=VALUE" help:"A label that jobs can require. Repeatable."`
	Program     string            `group:"Each worker" placeholder:"PATH" help:"The harrier program on its machine (default: this one under Slurm, or harrier on the host's PATH)."`
	Setup       string            `group:"Each worker" placeholder:"CODE" help:"Shell code that runs before it, such as 'module load gcc'."`
	WorkerArg   []string          `group:"Each worker" sep:"none" placeholder:"ARG" help:"A further argument of harrier worker, such as --worker-arg=--store-size=10GiB. Repeatable."`

	daemon.ResourceFlags `group:"Each worker"`
	daemon.ExecutorFlags `group:"Each worker"`

	Addr        []string        `group:"Reaching the cluster" env:"HARRIER_ADDR" placeholder:"HOST:PORT" help:"The schedulers, as the workers reach them too (default: HARRIER_ADDR, then 127.0.0.1:7420)."`
	Insecure    bool            `group:"Reaching the cluster" help:"Let the workers listen beyond loopback without TLS, where the token and the tasks travel in the clear."`
	Credentials credentialFlags `group:"Reaching the cluster" embed:""`

	daemon.LogFlags
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

// check also fills in the defaults.
func (c *allocCommand) check(launcher string, workers int) error {
	c.Name, c.MaxWorkers = cmp.Or(c.Name, launcher), cmp.Or(c.MaxWorkers, &workers)
	if len(c.Addr) == 0 {
		c.Addr = []string{defaultAddr}
	}
	switch {
	case !allocName.MatchString(c.Name):
		return invalid("--name: %.100q will not do in a path and a job's name; use up to 40 letters, digits, dots, dashes and underscores", c.Name)
	case *c.MaxWorkers < 1 || *c.MaxWorkers > mostAllocated:
		return invalid("--max-workers: %d is out of range; write from 1 to %d", *c.MaxWorkers, mostAllocated)
	case c.MaxQueued < 1:
		return invalid("--max-queued: it must be at least 1")
	case c.IdleTimeout < time.Second:
		return invalid("--idle-timeout: it must be at least 1s, since that is how an allocator's workers leave; write it like 5m")
	case c.TimeLimit != 0 && c.TimeLimit < 2*time.Second || c.TimeLimit > job.MaxDuration:
		return invalid("--time-limit: it must be from 2s to a year; write it like 4h")
	case c.Slots != nil && *c.Slots < 1:
		return invalid("--slots: a worker needs at least 1; leave it out for one for each CPU")
	case !c.onLoopback() && c.Credentials.tlsDir() == "" && !c.Insecure:
		return invalid("the workers would listen beyond loopback, and the token would cross the network in the clear; " +
			"pass the cluster's --tls-dir, or --insecure on a network that you trust")
	}
	for _, own := range []string{job.AllocLabel, slurm.JobLabel, launch.HostLabel} {
		if _, given := c.Label[own]; given {
			return invalid("--label: the allocator sets %s itself; choose another label", own)
		}
	}
	return nil
}

// onLoopback reports whether the cluster is on this machine alone. Its workers must then be there too.
func (c *allocCommand) onLoopback() bool {
	return !slices.ContainsFunc(c.Addr, func(addr string) bool {
		host, _, _ := net.SplitHostPort(addr) // dialling reports a bad one
		ip, _ := netip.ParseAddr(host)
		return host != "localhost" && !ip.IsLoopback()
	})
}

// id differs between clusters, so that the allocators of two do not take each other's jobs for their own.
func (c *allocCommand) id() string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(c.Addr)), ",")))
	return fmt.Sprintf("%s-%x", c.Name, sum[:4])
}

func (c *allocCommand) openFolder() (*launch.Folder, error) {
	if c.Dir == "" {
		home, err := os.UserHomeDir()
		state := os.Getenv("XDG_STATE_HOME")
		if state == "" && err != nil {
			return nil, invalid("--dir: there is no home folder (%v); name one for the workers' logs", err)
		}
		c.Dir = filepath.Join(cmp.Or(state, filepath.Join(home, ".local", "state")), "harrier")
	}
	path, err := filepath.Abs(filepath.Join(c.Dir, "alloc-"+c.id()))
	if err != nil {
		return nil, err
	}
	return launch.OpenFolder(path)
}

// worker is how a worker is started, and what is known of it beforehand.
func (c *allocCommand) worker() (launch.Worker, proto.WorkerInfo, error) {
	labels := map[string]string{job.AllocLabel: c.Name}
	maps.Copy(labels, c.Label)
	info, err := daemon.Foresee(*cmp.Or(c.Slots, new(0)), labels, &c.ResourceFlags, &c.ExecutorFlags)
	flags := []string{"--join=" + strings.Join(c.Addr, ","), fmt.Sprint("--idle-timeout=", c.IdleTimeout), "--join-timeout=1m"}
	add := func(given bool, flag string) {
		if given {
			flags = append(flags, flag)
		}
	}
	add(!c.onLoopback(), "--listen=0.0.0.0:0")
	add(c.Insecure, "--insecure")
	add(c.TimeLimit > 0, fmt.Sprint("--time-limit=", c.TimeLimit))
	add(c.Slots != nil, fmt.Sprint("--slots=", info.Slots))
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		flags = append(flags, "--label="+strings.ReplaceAll(name+"="+labels[name], ",", `\,`))
	}
	for _, resource := range c.Resource {
		flags = append(flags, "--resource="+resource)
	}
	for _, executor := range c.Executor {
		flags = append(flags, "--executor="+executor)
	}
	add(len(c.SafeExecutor) > 0, "--safe-executor="+strings.Join(c.SafeExecutor, ","))
	return launch.Worker{Setup: c.Setup, Program: c.Program, Flags: append(flags, c.WorkerArg...)}, info, err
}

func (c *allocCommand) run(p *command.Process, launcher launch.Launcher, idLabel string, sites []alloc.Site) error {
	cluster := clusterFlags{c.Addr, c.Credentials}
	allocator := launch.Allocator{
		Planner:  alloc.New(alloc.Config{ID: c.id(), Name: c.Name, Sites: sites, IDLabel: idLabel, MaxWorkers: *c.MaxWorkers, MaxQueued: c.MaxQueued}),
		Launcher: launcher, Dial: cluster.dial, Log: c.Logger(p.Stderr),
		Interval: min(time.Second, c.IdleTimeout/4, cmp.Or(c.TimeLimit, time.Hour)/8), // so that no worker comes and goes unseen
	}
	if c.onLoopback() {
		allocator.Log.Warn("--addr is a loopback address, so only workers on this machine can join")
	}
	return allocator.Run(p.Stop, p.StopNow)
}

type allocSlurmCommand struct {
	Options []string `arg:"" optional:"" name:"sbatch-arg" help:"Further arguments of sbatch, after --."`
}

func (*allocSlurmCommand) Help() string {
	return `Each worker is a job of one node, which runs in this folder. The nodes must see this program, the token's file, --tls-dir and --dir at the same paths. Ctrl-C cancels the jobs that are queued; the others end when their workers are idle.

Example:

	harrier alloc slurm --addr 10.0.0.5:7420 --tls-dir tls --slots 16 --time-limit 4h -- --partition batch --mem 64G`
}

func (s *allocSlurmCommand) Run(p *command.Process, c *allocCommand) error {
	c.TimeLimit = cmp.Or(c.TimeLimit, defaultSlurmLimit)
	if err := c.check("slurm", defaultSlurmWorkers); err != nil {
		return err
	}
	launcher, info, err := s.launcher(c)
	if err != nil {
		return err
	}
	if launcher.Folder, err = c.openFolder(); err != nil {
		return err
	}
	defer launcher.Folder.Close()
	if err := launcher.Prepare(p.Stop); err != nil {
		return err
	}
	return c.run(p, launcher, slurm.JobLabel, []alloc.Site{{Name: "sbatch", Most: *c.MaxWorkers, Worker: info, Limit: c.TimeLimit}})
}

func (s *allocSlurmCommand) launcher(c *allocCommand) (_ *launch.Slurm, info proto.WorkerInfo, err error) {
	l := &launch.Slurm{JobName: "harrier-" + c.id(), Limit: c.TimeLimit, Options: s.Options}
	if l.Worker, info, err = c.worker(); err != nil {
		return nil, info, err
	}
	l.CPUs = info.Slots
	if l.Token, err = c.Credentials.token(); err != nil {
		return nil, info, err
	}
	if c.Program == "" {
		if l.Worker.Program, err = os.Executable(); err != nil {
			return nil, info, invalid("--program: cannot tell where this one is (%v); give its path", err)
		}
		if c.DefaultExecutor != "" {
			l.Worker.Flags = append(l.Worker.Flags, "--default-executor="+c.DefaultExecutor)
		}
	}
	if dir := c.Credentials.tlsDir(); dir != "" {
		if _, err = certs.LoadMember(dir); err == nil {
			dir, err = filepath.Abs(dir)
		}
		l.Worker.Flags = append(l.Worker.Flags, "--tls-dir="+dir)
	}
	return l, info, err
}

type allocSSHCommand struct {
	Hosts  []string `arg:"" name:"host" help:"HOST, USER@HOST or ssh://USER@HOST:PORT. The first are used first."`
	SSHArg []string `name:"ssh-arg" sep:"none" placeholder:"ARG" help:"An argument of ssh, such as --ssh-arg=-i --ssh-arg=key. Repeatable."`
}

func (*allocSSHCommand) Help() string {
	return `Each host gets at most one worker. It needs only the program, and a login that asks for no password: the token and the TLS files go through ssh, and to no file. After Ctrl-C the workers go on until they are idle.

Example:

	harrier alloc ssh --addr 10.0.0.5:7420 --tls-dir tls 10.0.0.6 ann@10.0.0.7`
}

func (s *allocSSHCommand) Run(p *command.Process, c *allocCommand) error {
	var hosts []string
	for _, list := range s.Hosts {
		hosts = append(hosts, strings.Split(list, ",")...)
	}
	if err := cmp.Or(launch.CheckHosts(hosts), c.check("ssh", len(hosts))); err != nil {
		return err
	}
	if _, err := exec.LookPath("ssh"); err != nil {
		return invalid("%v; install OpenSSH's client", err)
	}
	c.Program = cmp.Or(c.Program, "harrier")
	worker, info, err := c.worker()
	if err != nil {
		return err
	}
	launcher := &launch.SSH{Hosts: hosts, Worker: worker, Options: s.SSHArg}
	if launcher.Credentials, err = c.credentials(); err != nil {
		return err
	}
	if launcher.Folder, err = c.openFolder(); err != nil {
		return err
	}
	defer launcher.Folder.Close()
	var sites []alloc.Site
	for _, host := range hosts {
		info.Name, info.Labels = host, maps.Clone(info.Labels)
		info.Labels[launch.HostLabel] = host
		sites = append(sites, alloc.Site{Name: host, Most: 1, Worker: info, Limit: c.TimeLimit})
	}
	return c.run(p, launcher, launch.HostLabel, sites)
}

func (c *allocCommand) credentials() (sent launch.Credentials, _ error) {
	secret, err := c.Credentials.token()
	if err != nil {
		return sent, err
	}
	sent.Token = secret.Value
	if sent.TLS, err = certs.ReadMember(c.Credentials.tlsDir()); err == nil {
		_, err = sent.TLS.Config()
	}
	return sent, err
}
