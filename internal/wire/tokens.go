package wire

import "github.com/harrier-sched/harrier/internal/job"

//msgp:vartuple CreateToken RevokeToken ListTokens TokenChanged TokenList

// This file has the messages about tenants' tokens.

// CreateToken gets TokenChanged, with the secret.
type CreateToken struct {
	Ref
	Name                 string // begins its id; the tenant's if empty
	Tenant               string
	ReadOnly, NoCommands bool
}

// RevokeToken gets TokenChanged. It is safe to repeat.
type RevokeToken struct {
	Ref
	ID string
}

// ListTokens gets a TokenList.
type ListTokens struct {
	Ref
}

// TokenChanged describes a token that was created or revoked.
type TokenChanged struct {
	Ref
	Token  job.Token
	Secret string
	Missed []string // the addresses of the schedulers that have yet to hear of it
	Saved  bool     // some data folder has it
}

// TokenList has the tokens, also the revoked ones, in order of id.
type TokenList struct {
	Ref
	Tokens []job.Token
}
