package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/launch"
	nodedaemon "github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/token"
)

// tokenWait lets a script start the first scheduler and its workers at the same moment.
const tokenWait = 2 * time.Second

// ProcessFlags belong to every command that runs daemons.
type ProcessFlags struct {
	TokenFile     string        `placeholder:"FILE" help:"Read the token from FILE (default: HARRIER_TOKEN, then token in --tls-dir, then harrier/token in your config folder)."`
	TLSDir        string        `name:"tls-dir" placeholder:"DIR" help:"Use TLS, with the ca.crt, tls.crt and tls.key in DIR. harrier init makes them."`
	Insecure      bool          `help:"Allow listening beyond loopback without TLS, where the token and the tasks travel in the clear."`
	MetricsListen string        `placeholder:"HOST:PORT" help:"Also serve /metrics here, and nothing else, with no token and no TLS."`
	StoreDir      string        `placeholder:"DIR" help:"Keep output and ended jobs in DIR (default: store in --data-dir, or else a temporary folder in TMPDIR or /var/tmp)."`
	StoreSize     command.Size  `placeholder:"SIZE" help:"The most that the store may hold (default: half of its disk's room)."`
	DrainTimeout  time.Duration `default:"25s" help:"How long work may go on after SIGTERM. A second signal stops it at once."`
	LogFlags

	given *launch.Credentials // in place of the token's and the TLS files
}

// LogFlags belong to every command that keeps a log.
type LogFlags struct {
	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"One of ${enum}."`
	LogFormat string `default:"text" enum:"text,console,json" help:"text or json."`
}

// MemberFlags place one daemon in a cluster.
type MemberFlags struct {
	Join         []string `placeholder:"HOST:PORT" help:"The listen address of any members. They are tried until one answers."`
	Name         string   `placeholder:"NAME" help:"A name that is unique in the cluster (default: made up)."`
	Advertise    string   `placeholder:"HOST[:PORT]" help:"The address at which others reach this daemon (default: the listen address or, if that is all of them, the one that leads to --join)."`
	GossipListen string   `placeholder:"HOST:PORT" help:"Gossip here, on TCP and UDP (default: the listen port plus one, or any if that is 0)."`
	ProcessFlags
}

func (f *MemberFlags) config(listen string, h *host) nodedaemon.Config {
	return nodedaemon.Config{
		Name: f.Name, Listen: listen, Advertise: f.Advertise, GossipListen: f.GossipListen, MetricsListen: f.MetricsListen,
		Join: f.Join, Token: h.secret, TLS: h.tls, Insecure: f.Insecure, StoreDir: f.StoreDir, StoreSize: int64(f.StoreSize), Logger: h.log,
	}
}

func (f *ProcessFlags) tls() (*tls.Config, error) {
	if f.given != nil {
		return f.given.TLS.Config()
	}
	return certs.LoadMember(f.TLSDir)
}

// token creates the token only for a daemon that joins nobody.
func (f *ProcessFlags) token(ctx context.Context, joins bool) (token.Token, error) {
	if f.given != nil {
		return token.Parse(f.given.Token, "the allocator")
	}
	if !joins {
		return token.FindOrCreate(f.TokenFile, f.TLSDir)
	}
	ctx, cancel := context.WithTimeout(ctx, tokenWait)
	defer cancel()
	for {
		t, err := token.Find(f.TokenFile, f.TLSDir)
		if !errors.Is(err, token.ErrNone) {
			return t, err
		}
		select {
		case <-ctx.Done():
			return t, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Logger does not sample, as zap's presets do: the line that is dropped is the one that is wanted.
func (f *LogFlags) Logger(to io.Writer) *zap.Logger {
	level, _ := zapcore.ParseLevel(f.LogLevel) // kong has checked it
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if f.LogFormat == "json" {
		encoder = zapcore.NewJSONEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), level))
}

// LendingFlags say whether a worker runs short tasks on top of long ones.
type LendingFlags struct {
	Lend *bool `negatable:"" help:"Lend the slots of long tasks to short ones, so that up to twice --slots tasks run (default: yes, unless given --slots 1)."`
}

// ResourceFlags say what a worker has besides its slots.
type ResourceFlags struct {
	Resource []string `placeholder:"NAME=AMOUNT" help:"What a worker has for tasks to hold, such as gpu=2, cpu=7.5 or memory=16GiB. Repeatable. These three are detected; 0 removes one."`
}

func (f *ResourceFlags) resources() (map[string]float64, error) {
	amounts := map[string]float64{}
	for _, pair := range f.Resource {
		name, text, _ := strings.Cut(pair, "=")
		var one job.Resources
		if err := one.SetText(name, text); err != nil {
			return nil, invalid("--resource %.100q: %v", pair, err)
		}
		amounts[name] = one.Values()[name] // 0 stays, since it removes what was detected
	}
	return amounts, nil
}

// SchedulingFlags say how a scheduler treats jobs.
type SchedulingFlags struct {
	Policy       string             `placeholder:"NAME" help:"harrier, sparrow, hawk or eagle (default: the cluster's; harrier in a new one)."`
	Reserve      *float64           `placeholder:"FRACTION" help:"The share of slots kept from long tasks (default: the cluster's; in a new one 0.1, and none where workers lend)."`
	Cutoff       string             `placeholder:"auto|DURATION" help:"The mean task time that makes a job long (default: the cluster's; auto in a new one)."`
	TenantWeight map[string]float64 `mapsep:"," placeholder:"TENANT=WEIGHT" help:"A tenant's weight in a busy cluster. Repeatable (default: the cluster's; 1 in a new one)."`
	TenantCap    map[string]float64 `mapsep:"," placeholder:"TENANT=FRACTION" help:"The most that a tenant may hold of any resource. Repeatable (default: the cluster's; none in a new one)."`
	Planner      string             `default:"race" placeholder:"NAME" help:"What a central plans long jobs with, on unequal workers (default: race). With flow they go near their data, and with none they take the next free slot."`
	command.RateFlags
	DataDir   string         `placeholder:"DIR" help:"Keep the cluster's durable jobs in DIR. It needs a central."`
	Retain    *time.Duration `placeholder:"DURATION" help:"How long a job that does not say is kept after its end (default: a week, or 30 days if it is durable)."`
	MaxOutput command.Size   `default:"1MiB" help:"How much of a command's stdout, and of its stderr, goes into a result. All of it is kept."`
	MaxJobs   int            `default:"100000" help:"Refuse new jobs with 429 while this many are unfinished."`
}

func (f *SchedulingFlags) schedulerConfig() (scheduler.Config, error) {
	config := scheduler.Config{
		Settings: settings.Given{Policy: f.Policy, Reserve: f.Reserve, TenantWeights: f.TenantWeight, TenantCaps: f.TenantCap},
		Retain:   *cmp.Or(f.Retain, new(time.Duration)), MaxOutput: int(f.MaxOutput), MaxJobs: f.MaxJobs, API: httpapi.Handler, DataDir: f.DataDir, Planner: f.Planner,
	}
	var badRates error
	config.Rates, badRates = f.Rates()
	switch {
	case badRates != nil:
		return config, badRates
	case f.Retain != nil && *f.Retain <= 0:
		return config, invalid("--retain: it must be more than 0; write it like 10m")
	case f.MaxOutput == 0:
		return config, invalid("--max-output: it must be more than 0; write it like 1MiB")
	case f.MaxJobs < 1:
		return config, invalid("--max-jobs: it must be at least 1; write it like 1000")
	case f.Cutoff == "auto":
		config.Settings.Cutoff = new(time.Duration)
	case f.Cutoff != "":
		cutoff, err := job.ParseDuration(f.Cutoff)
		if err != nil || cutoff <= 0 {
			return config, invalid("--cutoff: %q is not auto or a duration above 0; write it like 5s", f.Cutoff)
		}
		config.Settings.Cutoff = &cutoff
	}
	return config, nil
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }
