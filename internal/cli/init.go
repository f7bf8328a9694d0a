package cli

import (
	"fmt"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

type initCommand struct {
	Dir  string   `required:"" placeholder:"DIR" help:"Write token, ca.crt, tls.crt and tls.key to DIR. Nothing is overwritten."`
	Host []string `placeholder:"NAME" help:"A further name or IP address for the certificate. Only curl and the like need it, from other hosts. Repeatable."`
}

func (*initCommand) Help() string {
	return `The same files serve every member, whatever its address. A client needs only token and ca.crt.

Examples:

	harrier init --dir tls
	harrier init --dir tls --host sched.example.com --host 10.0.0.5`
}

func (c *initCommand) Run(p *command.Process) error {
	if c.Dir == "" {
		return job.Errorf(job.Invalid, "--dir: it is empty; name a folder, such as --dir tls")
	}
	if err := certs.Init(c.Dir, c.Host); err != nil {
		return err
	}
	_, err := fmt.Fprintf(p.Stdout, `Wrote token, ca.crt, tls.crt and tls.key to %[1]s.
Copy the folder to every member, and token and ca.crt to every client. Keep token and tls.key secret. Then:

  harrier scheduler --tls-dir %[1]q --listen THIS_HOST:7420 --central
  harrier worker --tls-dir %[1]q --listen THIS_HOST:0 --join SCHEDULER:7420
  harrier run --tls-dir %[1]q --addr SCHEDULER:7420 -- echo hello ::: a b c
`, c.Dir)
	return err
}
