package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const secretPrefix = "hrt-"

// IsTenants reports whether a secret has the form of a tenant's token.
func IsTenants(secret string) bool { return strings.HasPrefix(secret, secretPrefix) }

// Entry is a token as schedulers keep it. A caller shows the secret itself, on a link as over HTTP, so its hash is enough.
// The secret is random, so a plain hash will do. Data folders hold entries as JSON, so the names must stay.
type Entry struct {
	ID         string    `json:"id"`
	Tenant     string    `json:"tenant"`
	ReadOnly   bool      `json:"read_only"`
	NoCommands bool      `json:"no_commands"`
	Created    time.Time `json:"created"`
	Revoked    time.Time `json:"revoked,omitzero"`
	Hash       job.Ref   `json:"sha256"`
}

// NewEntry makes up a token.
func NewEntry(want *wire.CreateToken, now time.Time) (_ Entry, secret string, _ *job.Error) {
	name := cmp.Or(want.Name, want.Tenant)
	if problem := job.CheckTenant(want.Tenant); problem != "" {
		return Entry{}, "", job.Errorf(job.Invalid, "tenant: %s", problem)
	}
	if job.CheckTenant(name) != "" {
		return Entry{}, "", job.Errorf(job.Invalid, "name: %.100q cannot name a token; use up to %d bytes of letters, digits and _-.@/", name, job.MaxShortName)
	}
	secret = secretPrefix + rand.Text()
	hash := hashOf(secret)
	return Entry{
		ID: name + "-" + hash.String()[:8], Tenant: want.Tenant, ReadOnly: want.ReadOnly, NoCommands: want.NoCommands, Created: now.UTC(), Hash: hash,
	}, secret, nil
}

func hashOf(secret string) job.Ref { return sha256.Sum256([]byte(secret)) }

// ParseEntry is the inverse of String. What it cannot read is no token.
func ParseEntry(text string) (e Entry, ok bool) {
	err := json.Unmarshal([]byte(text), &e)
	return e, err == nil && e.ID != "" && e.Tenant != ""
}

func (e Entry) String() string {
	text, _ := json.Marshal(e) // plain fields cannot fail
	return string(text)
}

// Token is the entry without its hash.
func (e Entry) Token() job.Token {
	return job.Token{ID: e.ID, Tenant: e.Tenant, ReadOnly: e.ReadOnly, NoCommands: e.NoCommands, Created: e.Created, Revoked: e.Revoked}
}
