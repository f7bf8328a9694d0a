package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/core/alloc"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// HostLabel is the label in which a worker has the host that ssh was given.
const HostLabel = "ssh_host"

const (
	maxHosts    = 1000
	maxHostName = 80
)

// sshOptions follow the user's, since the first value of each counts. A master that stayed would keep the log's lock.
var sshOptions = []string{"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15", "-o", "ControlMaster=no"}

// Credentials is what a worker reads from its stdin, so that its host has them in no file, variable or command line.
type Credentials struct {
	Token string
	TLS   *certs.Files
}

// SSH starts a worker on each host as it is needed. Each ssh outlives the allocator, and holds the lock of its log
// until its worker ends. So the locks are the record of the allocations.
type SSH struct {
	Folder      *Folder
	Hosts       []string // each is a site
	Worker      Worker
	Credentials Credentials
	Options     []string // the user's, for ssh

	sessions map[string]*session // those that this process has started
}

type session struct {
	process *os.Process
	ended   chan error
}

// CheckHosts refuses what ssh could take for an option, or hand to a shell.
func CheckHosts(hosts []string) error {
	if len(hosts) > maxHosts {
		return job.Errorf(job.Invalid, "there are %d hosts, and an allocator takes %d; start several, each with its own --name", len(hosts), maxHosts)
	}
	odd := func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("@.-_:/[]%", c)
	}
	for i, host := range hosts {
		if host == "" || host[0] == '-' || len(host) > maxHostName || strings.ContainsFunc(host, odd) {
			return job.Errorf(job.Invalid, "%.100q is not a host; write HOST, USER@HOST or ssh://USER@HOST:PORT, in up to %d bytes, and give ssh's options with --ssh-arg", host, maxHostName)
		}
		if slices.Contains(hosts[:i], host) {
			return job.Errorf(job.Invalid, "the host %s is named twice; each gets one worker, so give that more --slots", host)
		}
	}
	return nil
}

func (s *SSH) log(host string) string { return s.Folder.file(url.PathEscape(host) + ".log") }

// command is for the login shell, which only has to pass one quoted word to sh.
func (s *SSH) command(host string) string {
	flags := sweep.ShellWords([]string{"--name=" + host, "--label=" + HostLabel + "=" + host, "--credentials-on-stdin"})
	return sweep.ShellWords([]string{"exec", "sh", "-c", s.Worker.script(flags)})
}

// Start implements Launcher.
func (s *SSH) Start(_ context.Context, site int) (alloc.Allocation, error) {
	host := s.Hosts[site]
	log, err := openLocked(s.log(host))
	if err != nil {
		return alloc.Allocation{}, fmt.Errorf("%s: %w", s.log(host), err)
	}
	defer log.Close()
	secrets, err := json.Marshal(s.Credentials)
	if err := errors.Join(err, log.Truncate(0)); err != nil {
		return alloc.Allocation{}, err
	}
	cmd := exec.Command("ssh", slices.Concat(s.Options, sshOptions, []string{"--", host, s.command(host)})...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = withoutToken(os.Environ()), bytes.NewReader(secrets), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of the terminal's signals
	if err := cmd.Start(); err != nil {
		return alloc.Allocation{}, err
	}
	started := &session{cmd.Process, make(chan error, 1)}
	go func() { started.ended <- cmd.Wait() }()
	if s.sessions == nil {
		s.sessions = map[string]*session{}
	}
	s.sessions[host] = started
	return alloc.Allocation{ID: host, Site: site, State: alloc.Running}, nil
}

// ListInterval implements Launcher.
func (*SSH) ListInterval() time.Duration { return 0 }

// List implements Launcher.
func (s *SSH) List(_ context.Context, known []string) (list []alloc.Allocation, _ error) {
	for site, host := range s.Hosts {
		a := alloc.Allocation{ID: host, Site: site, State: alloc.Running}
		if own := s.sessions[host]; own == nil {
			running, err := s.leftRunning(host)
			if err != nil {
				return nil, err
			}
			if !running {
				a.State = alloc.Ended
			}
		} else if len(own.ended) > 0 {
			delete(s.sessions, host)
			a.State = alloc.Ended
			if err := <-own.ended; err != nil {
				a.State, a.Detail = alloc.Failed, err.Error()+": "
			}
		}
		if a.State < alloc.Ended {
			list = append(list, a)
		} else if slices.Contains(known, host) {
			a.Detail += lastWords(s.log(host)) + advice(a.Detail)
			list = append(list, a)
		}
	}
	return list, nil
}

// advice explains the status with which a shell says that it has not found a program.
func advice(status string) string {
	if strings.HasPrefix(status, "exit status 127:") {
		return "; install harrier there, or give its path with --program"
	}
	return ""
}

// leftRunning reports whether the ssh of an earlier allocator goes on.
func (s *SSH) leftRunning(host string) (bool, error) {
	log, err := openLocked(s.log(host))
	switch {
	case errors.Is(err, errLocked):
		return true, nil
	case err != nil:
		return false, err
	}
	return false, log.Close()
}

// Withdraw implements Launcher. Nothing is ever queued.
func (*SSH) Withdraw(context.Context, string) error { return nil }

// Stop implements Launcher. It ends only the session. A worker that it has started gives up by itself.
func (s *SSH) Stop(_ context.Context, host string) error {
	own := s.sessions[host]
	if own == nil {
		return fmt.Errorf("an earlier allocator started the ssh to %s; end the process that has %s open", host, s.log(host))
	}
	return own.process.Signal(syscall.SIGTERM)
}
