package e2e

import (
	"io"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// blockIn is the manual's first piece of code in a language.
func blockIn(t *testing.T, language string) string {
	blocks := blocksOf(t, monitoringPage)
	return blocks[slices.IndexFunc(blocks, func(b block) bool { return b.language == language })].text
}

func TestPrometheusScrapesAsTheManualSays(t *testing.T) {
	u := newUser(t)
	prometheus, promtool := u.need("prometheus"), u.need("promtool")
	u.harrier(0, "init", "--dir", "tls")
	scheduler := u.daemon("scheduler", "--tls-dir", "tls", "--central", "--data-dir", "data", "--metrics-listen", "127.0.0.1:0")
	worker := u.daemon("worker", "--tls-dir", "tls", "--join", scheduler.addr, "--metrics-listen", "127.0.0.1:0")
	u.harrier(0, "run", "--addr", scheduler.addr, "--tls-dir", "tls", "--range", "1-3", "--", "true")

	for _, d := range []*daemon{scheduler, worker} {
		check := exec.Command(promtool, "check", "metrics")
		check.Stdin = strings.NewReader(d.scraper().callAs("", 200, "GET /metrics", ""))
		if complaints, err := check.CombinedOutput(); err != nil || len(complaints) > 0 {
			t.Errorf("promtool: %v\n%s", err, complaints)
		}
	}

	config := strings.NewReplacer("10.0.0.5:7420", scheduler.addr, "10.0.0.6:9421", worker.metricsAddr, "/etc/harrier", "tls").Replace(blockIn(t, "yaml"))
	if host := foreignHost(config); host != "" {
		t.Fatalf("Prometheus would reach %s", host)
	}
	u.save("prometheus.yml", "global: {scrape_interval: 250ms}\n"+config)
	addr := freePair()
	server := exec.CommandContext(t.Context(), prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address="+addr)
	server.Dir, server.Stderr = u.home, t.Output()
	u.start(server)

	// answer is the first value of a query's result, or empty while there is none.
	answer := func(query string) string {
		reply, err := web.Get("http://" + addr + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return ""
		}
		defer reply.Body.Close()
		body := string(must(io.ReadAll(reply.Body)))
		if reply.StatusCode == 503 { // it is starting
			return ""
		}
		found := parsed[struct {
			Error string
			Data  struct{ Result []struct{ Value [2]any } }
		}](body)
		if found.Error != "" {
			t.Fatalf("%s: %s", query, found.Error)
		}
		if len(found.Data.Result) == 0 {
			return ""
		}
		return found.Data.Result[0].Value[1].(string)
	}
	for _, query := range []string{
		`sum(harrier_tasks_ended_total{job="harrier-scheduler", state="succeeded"})`,
		`sum(harrier_worker_attempts_total{job="harrier-worker", state="succeeded"})`,
	} {
		u.until(query+" is 3", func() bool { return answer(query) == "3" })
	}
	for query := range strings.SplitSeq(blockIn(t, "promql"), "\n\n") {
		u.until(query+" has an answer", func() bool { return answer(query) != "" })
	}
}
