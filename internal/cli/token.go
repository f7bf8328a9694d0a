package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/token"
)

type credentialFlags struct {
	TokenFile string `placeholder:"FILE" help:"Read the token from FILE (default: HARRIER_TOKEN, then token in --tls-dir, then harrier/token in your config folder)."`
	TLSDir    string `name:"tls-dir" placeholder:"DIR" help:"The folder with the ca.crt, and perhaps the token, of a cluster that uses TLS (default: HARRIER_TLS_DIR)."`
}

// tlsDir has a variable for all commands, since each one that asks a cluster needs the same folder.
func (f *credentialFlags) tlsDir() string { return cmp.Or(f.TLSDir, os.Getenv("HARRIER_TLS_DIR")) }

func (f *credentialFlags) token() (token.Token, error) { return token.Find(f.TokenFile, f.tlsDir()) }

type tokenCommand struct {
	credentialFlags
	JSON bool `name:"json" help:"Print JSON. For the token itself, that adds where it came from."`

	Print  tokenPrintCommand  `cmd:"" default:"1" hidden:""`
	Create tokenCreateCommand `cmd:"" help:"Make a token that reaches only one tenant's jobs, and print it."`
	List   tokenListCommand   `cmd:"" help:"List the tenants' tokens."`
	Revoke tokenRevokeCommand `cmd:"" help:"End a tenant's token."`
}

func (*tokenCommand) Help() string {
	return `With no command, it prints the token that other commands would use. Whoever has the cluster's can run commands on every worker.

Example:

	curl -H "Authorization: Bearer $(harrier token)" http://127.0.0.1:7420/v1/workers`
}

type tokenPrintCommand struct{}

func (*tokenPrintCommand) Run(p *command.Process, c *tokenCommand) error {
	t, err := c.token()
	switch {
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(p.Stdout).Encode(map[string]string{"token": t.Value, "source": t.Source})
	}
	_, err = fmt.Fprintln(p.Stdout, t.Value)
	return err
}
