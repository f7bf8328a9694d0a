package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const monitoringPage = "docs/monitoring.md"

// readings are Harrier's series, by their names and labels as they are served.
type readings map[string]float64

// scraper is the daemon's port for metrics.
func (d *daemon) scraper() *daemon { return &daemon{user: d.user, addr: d.metricsAddr} }

func (d *daemon) scrape() readings {
	d.user.Helper()
	all := readings{}
	for line := range strings.Lines(d.scraper().callAs("", 200, "GET /metrics", "")) {
		if at := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "harrier_") {
			all[line[:at]] = must(strconv.ParseFloat(strings.TrimSpace(line[at:]), 64))
		}
	}
	return all
}

// sum adds the series that match `name` or `name label="value"`. There must be one.
func (r readings) sum(selector string) (sum float64) {
	name, label, _ := strings.Cut("harrier_"+selector, " ")
	found := false
	for series, value := range r {
		if own, labels, _ := strings.Cut(series, "{"); own == name && strings.Contains(labels, label) {
			sum, found = sum+value, true
		}
	}
	if !found {
		panic("no series is " + selector)
	}
	return sum
}

func (d *daemon) expectMetrics(want readings) {
	d.user.Helper()
	got := d.scrape()
	for selector, value := range want {
		if sum := got.sum(selector); sum != value {
			d.user.Errorf("%s is %v, want %v", selector, sum, value)
		}
	}
}

func (u *user) monitoredCluster(schedulerArgs ...string) (scheduler, worker *daemon) {
	scheduler = u.daemon("scheduler", append(schedulerArgs, "--metrics-listen", "127.0.0.1:0")...)
	worker = u.daemon("worker", "--join", scheduler.addr, "--slots", "4", "--resource", "gpu=2", "--metrics-listen", "127.0.0.1:0")
	scheduler.awaitWorkers(1)
	return scheduler, worker
}

func TestMetricsCountKnownWork(t *testing.T) {
	u := newUser(t)
	scheduler, worker := u.monitoredCluster("--central", "--cutoff", "10m", "--max-jobs", "7")
	series := func() []string {
		return slices.Concat(slices.Sorted(maps.Keys(scheduler.scrape())), slices.Sorted(maps.Keys(worker.scrape())))
	}
	atFirst := series()

	scheduler.wait(`{"name": "mixed", "tenant": "web", "estimate": "1ms", "tasks": [{"func": "noop"}, {"func": "sleep", "input": "30ms"},
		{"id": "bad", "command": ["false"], "retries": 2}, {"func": "noop", "after": ["bad"]}, {"func": "sleep", "input": "1h", "timeout": "1ms"}]}`)
	scheduler.call(422, "POST /v1/jobs", `{"tasks": [{"func": "absent"}]}`)
	scheduler.call(404, "GET /v1/jobs/made-up", "")
	long := scheduler.submit(`{"estimate": "1h", "resources": {"gpu": 2}, "tasks": [{"func": "sleep", "input": "1h"}, {"func": "noop"}]}`)
	u.until("the long task runs", func() bool { return worker.scrape().sum(`worker_slots_busy class="long"`) == 1 })
	scheduler.expectMetrics(readings{
		`tasks_ended_total state="succeeded"`: 2, `tasks_ended_total state="failed"`: 1, `tasks_ended_total state="timed_out"`: 1,
		`tasks_ended_total state="skipped"`: 1, `tasks_ended_total class="short"`: 5, `attempts_retried_total`: 2,
		`task_queued_seconds_count`: 4, `task_run_seconds_count`: 4, `job_elapsed_seconds_bucket le="0.02"`: 0, `job_elapsed_seconds_count`: 1,
		`jobs_ended_total state="failed"`: 1, `jobs_retained`: 1, `jobs_limit`: 7, `jobs_refused_total reason="unschedulable"`: 1,
		`jobs_unfinished class="long"`: 1, `tasks_running class="long"`: 1, `tasks_pending class="long"`: 1,
		`http_errors_total code="422"`: 1, `http_errors_total`: 2, `cluster_workers state="active"`: 1, `cluster_slots`: 4,
		`cutoff_seconds`: 600, `central`: 1, `ready`: 1, `links role="worker"`: 1, `members role="worker"`: 1, `clients`: 0,
	})
	worker.expectMetrics(readings{
		`worker_attempts_total state="succeeded"`: 2, `worker_attempts_total state="failed"`: 3, `worker_attempts_total state="timed_out"`: 1,
		`worker_slots`: 4, `worker_slots_busy`: 1, `worker_resources resource="gpu"`: 2, `worker_resources_held resource="gpu"`: 2,
		`links role="scheduler"`: 1,
	})
	if s, w := scheduler.scrape(), worker.scrape(); s.sum("task_run_seconds_sum") < 0.03 || w.sum("worker_busy_seconds_total") < 0.03 ||
		s.sum("probes_sent_total") == 0 || w.sum("worker_probes_total") == 0 {
		t.Errorf("a task's 30 ms, or the probes, are missing from\n%v\n%v", s, w)
	}
	if now := series(); !slices.Equal(now, atFirst) {
		t.Errorf("the work changed the series from\n%q\nto\n%q", atFirst, now)
	}

	worker.signal(syscall.SIGKILL)
	u.until("the worker is lost", func() bool { return scheduler.scrape().sum("attempts_lost_total") == 1 })
	scheduler.call(200, "DELETE "+long, "")
	scheduler.expectMetrics(readings{
		`workers_lost_total`: 1, `cluster_workers`: 0, `jobs_unfinished`: 0, `jobs_ended_total state="cancelled"`: 1, `job_elapsed_seconds_count`: 1,
	})
}

func TestStatsSumSchedulersAndKeepClassesApart(t *testing.T) {
	u := newUser(t)
	first, _ := u.smallCluster("2")
	second := u.daemon("scheduler", "--join", first.addr)
	second.awaitWorkers(1)
	first.wait(`{"estimate": "1ms", "tasks": [{"func": "noop"}, {"func": "noop"}]}`)
	second.wait(`{"estimate": "1ms", "tasks": [{"func": "noop"}]}`)
	token := u.token()
	succeeded := func(query string) (n int) {
		for _, s := range parsed[struct{ Samples []struct{ Succeeded int } }](first.callAs(token, 200, "GET /v1/stats?seconds=600"+query, "")).Samples {
			n += s.Succeeded
		}
		return n
	}
	u.until("the stats have both jobs", func() bool { return succeeded("") == 3 })
	if short, long := succeeded("&class=short"), succeeded("&class=long"); short != 3 || long != 0 {
		t.Errorf("got %d short tasks and %d long", short, long)
	}
	u.expectIn(first.callAs(token, 400, "GET /v1/stats?class=medium", ""), "not short or long")
}

func TestOnlyTheMetricsPortNeedsNoToken(t *testing.T) {
	u := newUser(t)
	scheduler, worker := u.monitoredCluster()
	token := u.token()
	for _, d := range []*daemon{scheduler, worker} {
		for path, words := range map[string]string{
			"/metrics": "harrier_ready 1", "/debug/pprof/": "heap", "/debug/pprof/goroutine?debug=1": "goroutine profile",
			"/debug/pprof/heap": "\x1f\x8b", "/debug/pprof/profile?seconds=0.01": "\x1f\x8b", "/debug/pprof/trace?seconds=0.01": "go 1.",
		} {
			d.callAs("", 401, "GET "+path, "")
			u.expectIn(d.callAs(token, 200, "GET "+path, ""), words)
		}
		for route, status := range map[string]int{
			"GET /debug/pprof/absent": 404, "GET /debug/pprof/profile?seconds=301": 400, "GET /debug/pprof/profile?seconds=NaN": 400,
			"GET /debug/pprof/heap?seconds=1": 400, "POST /debug/pprof/heap": 405, "POST /metrics": 405,
		} {
			d.callAs(token, status, route, "")
		}
		u.expectIn(d.scraper().callAs("", 200, "GET /metrics", ""), "harrier_ready 1", "go_goroutines")
		for _, path := range []string{"/", "/v1/jobs", "/debug/pprof/heap"} {
			d.scraper().callAs(token, 404, "GET "+path, "")
		}
	}
	u.expectIn(u.harrier(2, "scheduler", "--listen", "127.0.0.1:0", "--metrics-listen", worker.metricsAddr).stderr, "--metrics-listen")
}

func (u *user) clusterWithEveryMetric() (scheduler, worker *daemon) {
	scheduler, worker = u.monitoredCluster("--central", "--data-dir", "data")
	u.until("the scheduler leads", func() bool { return scheduler.scrape()["harrier_raft_leader"] == 1 })
	return scheduler, worker
}

// families are the daemon's metrics by name, apart from those of the Go runtime.
func (d *daemon) families() map[string]*dto.MetricFamily {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	all := must(parser.TextToMetricFamilies(strings.NewReader(d.scraper().callAs("", 200, "GET /metrics", ""))))
	maps.DeleteFunc(all, func(name string, _ *dto.MetricFamily) bool {
		return strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_")
	})
	return all
}

func TestTheManualListsEveryMetric(t *testing.T) {
	scheduler, worker := newUser(t).clusterWithEveryMetric()

	listed := map[string][]string{} // rows without their meaning, by heading
	row := regexp.MustCompile("(?m)^\\| `harrier_[^|]*\\|[^|]*\\|[^|]*\\|")
	for section := range strings.SplitSeq(read(monitoringPage), "\n### ") {
		heading, _, _ := strings.Cut(section, "\n")
		listed[heading] = row.FindAllString(section, -1)
	}
	for heading, d := range map[string]*daemon{"From a scheduler": scheduler, "From a worker": worker} {
		rows := slices.Concat(listed["From both daemons"], listed[heading])
		for name, family := range d.families() {
			var labels []string
			for _, label := range family.Metric[0].Label {
				labels = append(labels, " `"+label.GetName()+"`")
			}
			served := fmt.Sprintf("| `%s` | %s |%s |", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ","))
			if at := slices.Index(rows, served); at >= 0 {
				rows = slices.Delete(rows, at, at+1)
			} else {
				t.Errorf("%s, %q, lacks %s", monitoringPage, heading, served)
			}
		}
		if len(rows) > 0 {
			t.Errorf("%s, %q, lists what is not served: %q", monitoringPage, heading, rows)
		}
	}
}
