package node

import (
	"errors"
	"maps"
	"net"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/version"
	"github.com/harrier-sched/harrier/internal/wire"
)

const metricsPath = "/metrics"

// errorStatuses are served from the start, since Prometheus sees no increase in a series that begins at 1.
var errorStatuses = []int{400, 401, 404, 405, 410, 413, 422, 429, 500, 503}

// monitor is what a daemon keeps for Prometheus. All else is read when that scrapes.
type monitor struct {
	port *port // for --metrics-listen

	once     sync.Once
	registry *prometheus.Registry // made by the first scrape

	mu         sync.Mutex
	httpErrors map[int]int // by status
}

func (m *monitor) countAnswer(status int) {
	if status < fasthttp.StatusBadRequest {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.httpErrors == nil {
		m.httpErrors = map[int]int{}
	}
	m.httpErrors[status]++
}

// listenForScrapes opens the port that serves the metrics alone. No secret crosses it, so it may
// be at any address without TLS.
func (d *daemon) listenForScrapes() error {
	addr := d.cfg.MetricsListen
	if addr == "" {
		return nil
	}
	if _, err := net.ResolveTCPAddr("tcp", addr); err != nil {
		return job.Errorf(job.Invalid, "metrics-listen: %v; write HOST:PORT, such as 127.0.0.1:9420", err)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return job.Errorf(job.Invalid, "cannot listen on %s: %v; choose another address with --metrics-listen", addr, errors.Unwrap(err))
	}
	server := d.httpServer(func(ctx *fasthttp.RequestCtx) error {
		if string(ctx.Path()) != metricsPath {
			return job.Errorf(job.NotFound, "this port serves only %s", metricsPath)
		}
		return d.serveMetrics(ctx)
	})
	server.ReadTimeout = 10 * time.Second
	d.monitor.port = servePort(listener, nil, d.log, server)
	d.log.Info("serving metrics", zap.Stringer("listen", listener.Addr()))
	return nil
}

func (d *daemon) serveMetrics(ctx *fasthttp.RequestCtx) error {
	if err := reply.OnlyGet(ctx); err != nil {
		return err
	}
	m := &d.monitor
	m.once.Do(func() {
		m.registry = prometheus.NewRegistry()
		m.registry.MustRegister(collector{d}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	})
	families, err := m.registry.Gather()
	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	ctx.SetContentType(string(format))
	encoder := expfmt.NewEncoder(ctx, format)
	for _, family := range families {
		err = errors.Join(err, encoder.Encode(family))
	}
	return err
}

type collector struct{ *daemon }

// Describe says nothing, which lets Collect say what it has at the time.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := scrape(out)
	m.gauge("build_info", "The version of this daemon. Always 1.", 1, "version", version.String(), "go_version", runtime.Version())
	m.gauge("ready", "1 unless the daemon is joining or draining.", oneIf(c.ready.Load()))

	members := map[gossip.Role]int{}
	if node := c.gossip.Load(); node != nil {
		for _, member := range node.Members() {
			members[member.Role]++
		}
	}
	links := map[wire.Role]int{}
	c.mu.Lock()
	for _, p := range c.peers.All() {
		links[p.hello.Role]++
	}
	c.mu.Unlock()
	for role, linked := range map[gossip.Role]wire.Role{gossip.Scheduler: wire.Scheduler, gossip.Worker: wire.Worker} {
		m.gauge("members", "The live members that gossip lists, with this one.", float64(members[role]), "role", role.String())
		m.gauge("links", "The open links for scheduling, by the role at the other end.", float64(links[linked]), "role", role.String())
	}

	c.monitor.mu.Lock()
	httpErrors := maps.Clone(c.monitor.httpErrors)
	c.monitor.mu.Unlock()
	for _, status := range errorStatuses {
		m.counter("http_errors_total", "HTTP requests that were answered with an error.", float64(httpErrors[status]), "code", strconv.Itoa(status))
	}
	c.role.collect(m)
}

// scrape takes metrics. Their labels are given as names and values in turn.
type scrape chan<- prometheus.Metric

func (m scrape) gauge(name, help string, value float64, labels ...string) {
	m <- prometheus.MustNewConstMetric(metricOf(name, help, labels), prometheus.GaugeValue, value)
}

func (m scrape) counter(name, help string, value float64, labels ...string) {
	m <- prometheus.MustNewConstMetric(metricOf(name, help, labels), prometheus.CounterValue, value)
}

func (m scrape) histogram(name, help string, h *stats.Histogram, labels ...string) {
	count, sum, buckets := h.Cumulative()
	m <- prometheus.MustNewConstHistogram(metricOf(name, help, labels), count, sum, buckets)
}

func metricOf(name, help string, pairs []string) *prometheus.Desc {
	labels := prometheus.Labels{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	return prometheus.NewDesc("harrier_"+name, help, nil, labels)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
