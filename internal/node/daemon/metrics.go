package daemon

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
var errorStatuses = []int{400, 401, 403, 404, 405, 410, 413, 422, 429, 500, 503}

// httpErrors counts the answers that were errors. All other metrics are read when Prometheus scrapes.
type httpErrors struct {
	mu       sync.Mutex
	byStatus map[int]int
}

func (e *httpErrors) count(status int) {
	if status < fasthttp.StatusBadRequest {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byStatus == nil {
		e.byStatus = map[int]int{}
	}
	e.byStatus[status]++
}

func (e *httpErrors) collect(m Scrape) {
	e.mu.Lock()
	byStatus := maps.Clone(e.byStatus)
	e.mu.Unlock()
	for _, status := range errorStatuses {
		m.Counter("http_errors_total", "HTTP requests that were answered with an error.", float64(byStatus[status]), "code", strconv.Itoa(status))
	}
}

// listenForScrapes opens the port that serves the metrics alone. No secret crosses it, so it may
// be at any address without TLS.
func (m *Member) listenForScrapes() error {
	addr := m.cfg.MetricsListen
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
	server := m.httpServer(func(ctx *fasthttp.RequestCtx) error {
		if string(ctx.Path()) != metricsPath {
			return job.Errorf(job.NotFound, "this port serves only %s", metricsPath)
		}
		return m.serveMetrics(ctx)
	})
	server.ReadTimeout = 10 * time.Second
	m.ports = append(m.ports, servePort(listener, nil, m.Node.Log, server))
	m.Node.Log.Info("serving metrics", zap.Stringer("listen", listener.Addr()))
	return nil
}

func (m *Member) serveMetrics(ctx *fasthttp.RequestCtx) error {
	if err := reply.OnlyGet(ctx); err != nil {
		return err
	}
	families, err := m.registry().Gather()
	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	ctx.SetContentType(string(format))
	encoder := expfmt.NewEncoder(ctx, format)
	for _, family := range families {
		err = errors.Join(err, encoder.Encode(family))
	}
	return err
}

func (m *Member) newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

type collector struct{ *Member }

// Describe says nothing, which lets Collect say what it has at the time.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := Scrape(out)
	m.Gauge("build_info", "The version of this daemon. Always 1.", 1, "version", version.String(), "go_version", runtime.Version())
	m.Gauge("ready", "1 unless the daemon is joining or draining.", OneIf(c.Node.Ready()))

	members := map[gossip.Role]int{}
	for _, member := range c.Gossip.Members() {
		members[member.Role]++
	}
	links := map[wire.Role]int{}
	for _, p := range c.Node.peers() {
		links[p.Hello.Role]++
	}
	for role, linked := range map[gossip.Role]wire.Role{gossip.Scheduler: wire.Scheduler, gossip.Worker: wire.Worker} {
		m.Gauge("members", "The live members that gossip lists, with this one.", float64(members[role]), "role", role.String())
		m.Gauge("links", "The open links for scheduling, by the role at the other end.", float64(links[linked]), "role", role.String())
	}

	used, size := c.Store.Usage()
	m.Gauge("store_bytes", "What the daemon's store holds, without the cache that it may drop.", float64(used))
	m.Gauge("store_budget_bytes", "The most that it may hold. 0 until a store with no named folder is first used.", float64(size))
	m.Gauge("store_cache_bytes", "What the store keeps only until it needs the room.", float64(c.Cache.Spare()))
	m.Gauge("store_pinned_bytes", "The files and values in the store's cache that are in use or arriving.", float64(c.Cache.Pinned()))
	sent, received := c.blobServer.Traffic()
	m.Counter("blob_sent_bytes_total", "The bytes of files and values that others have read from this daemon.", float64(sent))
	m.Counter("blob_received_bytes_total", "The bytes of files and values that others have put to this daemon.", float64(received))

	c.httpErrors.collect(m)
	c.role.Collect(m)
}

// Scrape takes metrics. Their labels are given as names and values in turn.
type Scrape chan<- prometheus.Metric

// Gauge adds a value that may rise and fall.
func (m Scrape) Gauge(name, help string, value float64, labels ...string) {
	m <- prometheus.MustNewConstMetric(metricOf(name, help, labels), prometheus.GaugeValue, value)
}

// Counter adds a value that only rises.
func (m Scrape) Counter(name, help string, value float64, labels ...string) {
	m <- prometheus.MustNewConstMetric(metricOf(name, help, labels), prometheus.CounterValue, value)
}

// Histogram adds a distribution.
func (m Scrape) Histogram(name, help string, h *stats.Histogram, labels ...string) {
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

// OneIf is a condition as the value of a gauge.
func OneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
