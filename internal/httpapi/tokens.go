package httpapi

import (
	"context"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

type tokenView struct {
	ID         string     `json:"id"`
	Tenant     string     `json:"tenant"`
	ReadOnly   bool       `json:"read_only"`
	NoCommands bool       `json:"no_commands"`
	Created    *time.Time `json:"created"`
	Revoked    *time.Time `json:"revoked"`
}

type changedTokenView struct {
	tokenView
	Token  string   `json:"token,omitempty"`
	Missed []string `json:"missed"`
	Saved  bool     `json:"saved"`
}

func viewToken(t job.Token) tokenView {
	unlessZero := func(at time.Time) *time.Time {
		if at.IsZero() {
			return nil
		}
		return new(at.UTC())
	}
	return tokenView{t.ID, t.Tenant, t.ReadOnly, t.NoCommands, unlessZero(t.Created), unlessZero(t.Revoked)}
}

// ViewTokens is a list of tokens, ready to be encoded as JSON.
func ViewTokens(tokens []job.Token) any {
	return map[string][]tokenView{"tokens": viewAll(tokens, viewToken)}
}

// ViewChangedToken is a token that was created or revoked, ready to be encoded as JSON.
func ViewChangedToken(changed wire.TokenChanged) any {
	return changedTokenView{viewToken(changed.Token), changed.Secret, append([]string{}, changed.Missed...), changed.Saved}
}

func (a api) ownToken(context.Context, *fasthttp.RequestCtx) (any, error) {
	if a.pass == nil {
		return tokenView{ID: job.ByCluster}, nil
	}
	return viewToken(a.pass.Token), nil
}

func (a api) tokens(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
	tokens, err := a.client.Tokens(present)
	return ViewTokens(tokens), err
}

var tokenFields = []field[wire.CreateToken]{
	{"tenant", func(r reader, t *wire.CreateToken) error { return r.text(&t.Tenant) }},
	{"name", func(r reader, t *wire.CreateToken) error { return r.text(&t.Name) }},
	{"read_only", func(r reader, t *wire.CreateToken) error { return r.flag(&t.ReadOnly) }},
	{"no_commands", func(r reader, t *wire.CreateToken) error { return r.flag(&t.NoCommands) }},
}

// createToken reads its body first, since a question watches the connection for a hang-up.
func (a api) createToken(ctx *fasthttp.RequestCtx) error {
	u := upload{budget: a.bodies}
	defer u.release()
	body, err := u.readFrom(ctx)
	if err != nil {
		return err
	}
	var want wire.CreateToken
	if err := readBody(body, `an object; write it like {"tenant": "ads"}`, tokenFields, &want); err != nil {
		return job.Errorf(job.Invalid, "token: %v", err)
	}
	return question(func(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
		created, err := a.client.CreateToken(present, want)
		ctx.SetStatusCode(fasthttp.StatusCreated)
		ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
		return ViewChangedToken(created), err
	})(ctx)
}

func (a api) revokeToken(present context.Context, ctx *fasthttp.RequestCtx) (any, error) {
	escaped, _ := ctx.UserValue("id").(string)
	id, err := url.PathUnescape(escaped)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%q is not a token's id; GET /v1/tokens lists them", shown(escaped))
	}
	revoked, err := a.client.RevokeToken(present, id)
	return ViewChangedToken(revoked), err
}
