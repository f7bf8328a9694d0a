package cli

import (
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// This file has the commands beneath `harrier token`, which are about tenants' tokens. They take their parent's flags too.

type tokenAddrFlag struct {
	Addr []string `env:"HARRIER_ADDR" placeholder:"HOST:PORT" help:"Ask any of these schedulers (default: HARRIER_ADDR, then 127.0.0.1:7420)."`
}

func (f *tokenAddrFlag) converse(p *command.Process, parent *tokenCommand, talk func(*conversation) error) error {
	return (&askFlags{JSON: parent.JSON, Addr: f.Addr, Credentials: parent.credentialFlags}).converse(p, talk)
}

type tokenCreateCommand struct {
	Tenant     string `required:"" placeholder:"NAME" help:"The tenant whose jobs, output and blobs it reaches."`
	Name       string `placeholder:"NAME" help:"Who it is for. Its id begins with this (default: the tenant)."`
	ReadOnly   bool   `help:"It may look, but not submit, cancel, retry or upload."`
	NoCommands bool   `help:"It may call functions, but run no command, and no executor such as Python's."`
	tokenAddrFlag
}

func (*tokenCreateCommand) Help() string {
	return `It prints the secret, which cannot be shown again. Use that wherever the cluster's token would go, such as in HARRIER_TOKEN.

A command runs as the worker's user, and can read what that user can, often the cluster's own token. To confine somebody whom you do not trust, give --no-commands or --read-only.

Examples:

	harrier token create --tenant ads --name alice > alice.token
	harrier token create --tenant ads --name dashboard --read-only`
}

func (t *tokenCreateCommand) Run(p *command.Process, parent *tokenCommand) error {
	return t.converse(p, parent, func(c *conversation) error {
		created, err := c.cluster.CreateToken(c.Stop, wire.CreateToken{Name: t.Name, Tenant: t.Tenant, ReadOnly: t.ReadOnly, NoCommands: t.NoCommands})
		if err != nil {
			return err
		}
		if !c.json {
			c.remark("Created the token %s. Its secret is shown only this once.", created.Token.ID)
		}
		if !created.Saved {
			c.remark("No scheduler has a --data-dir, so it lasts only as long as one of them runs.")
		}
		if len(created.Missed) > 0 {
			c.remark("No answer came from %s, where it works once they have heard of it.", strings.Join(created.Missed, ", "))
		}
		return c.report(httpapi.ViewChangedToken(created), created.Secret+"\n")
	})
}

type tokenListCommand struct{ tokenAddrFlag }

func (*tokenListCommand) Help() string {
	return `Revoked tokens stay in the list, since jobs name them.

Example:

	harrier token list`
}

func (t *tokenListCommand) Run(p *command.Process, parent *tokenCommand) error {
	return t.converse(p, parent, func(c *conversation) error {
		tokens, err := c.cluster.Tokens(c.Stop)
		if err != nil {
			return err
		}
		if len(tokens) == 0 && !c.json {
			c.remark("There are no tenants' tokens; make one with `harrier token create --tenant NAME`.")
		}
		return c.report(httpapi.ViewTokens(tokens), tokenTable(tokens).render(c.colours))
	})
}

func tokenTable(tokens []job.Token) table {
	t := table{{"ID", "TENANT", "MAY", "CREATED", "REVOKED"}}
	for _, token := range tokens {
		may, revoked := "run commands", ""
		if token.ReadOnly {
			may = "read"
		} else if token.NoCommands {
			may = "call functions"
		}
		if !token.Revoked.IsZero() {
			revoked = token.Revoked.Local().Format(time.DateTime)
		}
		t.add(token.ID, token.Tenant, may, token.Created.Local().Format(time.DateTime), revoked)
	}
	return t
}

type tokenRevokeCommand struct {
	ID string `arg:"" help:"The token's id, as in harrier token list."`
	tokenAddrFlag
}

func (*tokenRevokeCommand) Help() string {
	return `Its links and streams are cut, which cancels the jobs that are tied to them. Its other jobs go on. If a scheduler has not answered, it exits with status 3, and may be run again.

Example:

	harrier token revoke alice-3fa9c1d2`
}

func (t *tokenRevokeCommand) Run(p *command.Process, parent *tokenCommand) error {
	return t.converse(p, parent, func(c *conversation) error {
		revoked, err := c.cluster.RevokeToken(c.Stop, t.ID)
		if err == nil {
			err = c.report(httpapi.ViewChangedToken(revoked), "The token "+inert(revoked.Token.ID)+" is revoked.\n")
		}
		if err == nil && len(revoked.Missed) > 0 {
			err = job.Errorf(job.Unavailable, "no answer came from %s, where the token works until they have heard of this; run it again to be sure",
				strings.Join(revoked.Missed, ", "))
		}
		return err
	})
}
