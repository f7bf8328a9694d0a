package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

type configView struct {
	Policy        string             `json:"policy"`
	Reserve       *float64           `json:"reserve"`
	CutoffMS      *float64           `json:"cutoff_ms"`
	TenantWeights map[string]float64 `json:"tenant_weights"`
	TenantCaps    map[string]float64 `json:"tenant_caps"`
	Changes       []configChangeView `json:"changes"`
}

type configChangeView struct {
	Setting string    `json:"setting"`
	Tenant  string    `json:"tenant"`
	Value   string    `json:"value"`
	At      time.Time `json:"at"`
}

type changedConfigView struct {
	configView
	Saved       bool     `json:"saved"`
	Unreachable []string `json:"unreachable"`
}

func viewConfig(c wire.Config) configView {
	v := configView{Policy: c.Policy, Reserve: c.Reserve, TenantWeights: neverNil(c.Weights), TenantCaps: neverNil(c.Caps)}
	if c.Cutoff > 0 {
		v.CutoffMS = new(milliseconds(c.Cutoff))
	}
	v.Changes = viewAll(c.Changes, func(change wire.ConfigChange) configChangeView {
		return configChangeView{change.Name, change.Tenant, change.Value, time.Unix(0, change.At).UTC()}
	})
	return v
}

func neverNil(numbers map[string]float64) map[string]float64 {
	if numbers == nil {
		return map[string]float64{}
	}
	return numbers
}

// ViewConfig is the cluster's settings, ready to be encoded as JSON.
func ViewConfig(c wire.Config) any { return viewConfig(c) }

// ViewChangedConfig is the same after a change, with how far that has got.
func ViewChangedConfig(c wire.Config) any {
	return changedConfigView{viewConfig(c), c.Saved, append([]string{}, c.Missed...)}
}

func (a api) config(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
	config, err := a.client.Config(present)
	return ViewConfig(config), err
}

// setConfig reads its body first, since a question watches the connection for a hang-up.
func (a api) setConfig(ctx *fasthttp.RequestCtx) error {
	u := upload{budget: a.bodies}
	defer u.release()
	body, err := u.readFrom(ctx)
	if err != nil {
		return err
	}
	var change wire.SetConfig
	if err := readBody(bytes.TrimPrefix(body, []byte("\uFEFF")), `an object; write it like {"tenant_caps": {"batch": 0.5}}`, configFields, &change); err != nil {
		return job.Errorf(job.Invalid, "config: %v", err)
	}
	return question(func(present context.Context, _ *fasthttp.RequestCtx) (any, error) {
		config, err := a.client.SetConfig(present, change)
		return ViewChangedConfig(config), err
	})(ctx)
}

var configFields = []field[wire.SetConfig]{
	{"reserve", func(r reader, c *wire.SetConfig) error { return readSetting(r, setter(&c.Reserve)) }},
	{"cutoff", func(r reader, c *wire.SetConfig) error { return readSetting(r, setter(&c.Cutoff)) }},
	{"tenant_weights", func(r reader, c *wire.SetConfig) error { return readTenantSettings(r, &c.Weights) }},
	{"tenant_caps", func(r reader, c *wire.SetConfig) error { return readTenantSettings(r, &c.Caps) }},
}

// readSetting takes a number or a string, and leaves it to the scheduler to check.
func readSetting(r reader, set func(string)) error {
	if r.peek() != '"' {
		return scalar(r, "a number or a string", func(number json.Number) error { set(string(number)); return nil })
	}
	text, err := r.word()
	if err == nil && text == "" {
		return errors.New(`it is empty; write a value, or "unset"`)
	}
	set(text)
	return err
}

func readTenantSettings(r reader, into *map[string]string) error {
	*into = map[string]string{}
	return r.object(`an object; write it like {"batch": 0.5}`, func(tenant string) error {
		if _, given := (*into)[tenant]; given {
			return errTwice
		}
		if r.atNull() { // which elsewhere counts as left out, and in a patch often removes
			return errors.New(`null says nothing; write a value, or "unset"`)
		}
		return readSetting(r, func(text string) { (*into)[tenant] = text })
	})
}
