package scheduler

import (
	"cmp"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/wire"
)

// This file keeps tenants' tokens in the charter. A revoked one stays there, so that a scheduler which has missed that cannot bring it back.

const tokenPrefix = "token/"

func tokensIn(r *charter.Record) (entries []access.Entry) {
	for _, kept := range r.Under(tokenPrefix) {
		if e, ok := access.ParseEntry(kept.Value); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

func (s *Scheduler) listTokens(c call) {
	s.Node.Go(func() {
		record, list := s.charter.Current(), &wire.TokenList{}
		if record == nil {
			c.answerLater(failed(errNotJoined))
			return
		}
		for _, e := range tokensIn(record) {
			list.Tokens = append(list.Tokens, e.Token())
		}
		c.answerLater(list)
	})
}

func (s *Scheduler) createToken(c call, m *wire.CreateToken) {
	s.changeToken(c, "has created a token", func(r *charter.Record) (access.Entry, string, *job.Error) {
		for {
			if e, secret, refusal := access.NewEntry(m, time.Now()); refusal != nil || r.Get(tokenPrefix+e.ID) == "" {
				return e, secret, refusal
			}
		}
	})
}

func (s *Scheduler) revokeToken(c call, m *wire.RevokeToken) {
	s.changeToken(c, "has revoked a token", func(r *charter.Record) (access.Entry, string, *job.Error) {
		e, found := access.ParseEntry(r.Get(tokenPrefix + m.ID))
		switch {
		case found && e.Revoked.IsZero():
			e.Revoked = time.Now().UTC()
		case !found && access.IsTenants(m.ID): // which must not be repeated in an error
			return e, "", job.Errorf(job.NotFound, "that is a token's secret; name the token by its id, which `harrier token list` shows")
		case !found:
			return e, "", job.Errorf(job.NotFound, "there is no token with the id %.100q; `harrier token list` shows them", m.ID)
		}
		return e, "", nil
	})
}

// changeToken answers once the other schedulers have the entry, or have failed to say so.
func (s *Scheduler) changeToken(c call, event string, change func(*charter.Record) (e access.Entry, secret string, _ *job.Error)) {
	s.Node.Go(func() {
		reply := &wire.TokenChanged{}
		reach, err := s.charter.Amend(s.Node.Life, func(r *charter.Record) (map[string]string, error) {
			e, secret, refusal := change(r)
			if refusal != nil {
				return nil, refusal
			}
			reply.Token, reply.Secret = e.Token(), secret
			return map[string]string{tokenPrefix + e.ID: e.String()}, nil
		})
		if err != nil {
			refusal, _ := errors.AsType[*job.Error](err)
			c.answerLater(failed(cmp.Or(refusal, job.Errorf(job.Invalid, "%v", err))))
			return
		}
		s.Node.Log.Info(event, zap.String("id", reply.Token.ID), zap.String("tenant", reply.Token.Tenant))
		if !reply.Token.Revoked.IsZero() && !reach.Saved && s.knowsOfDataFolder() {
			c.answerLater(failed(job.Errorf(job.Unavailable, "the running schedulers now refuse the token, but no data folder has saved that, "+
				"so it would work again if they all stopped; start a central that has --data-dir, and revoke it again")))
			return
		}
		reply.Missed, reply.Saved = reach.Missed, reach.Saved
		c.answerLater(reply)
	})
}

func (s *Scheduler) knowsOfDataFolder() (known bool) {
	s.Node.Read(func() { known = s.journal.sawPeers })
	return known
}
