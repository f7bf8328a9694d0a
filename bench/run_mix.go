package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
)

// NamedJob is one kind of job in a mix.
type NamedJob struct {
	// Name is what the report and the assertions call it.
	Name string
	// Weight is how often it is sent beside the others; 1 by default.
	Weight float64
	// Job is in the HTTP API's JSON.
	Job []byte
}

const maxNames, maxNameBytes = 100, 255

func checkNames(names []string) (problem string) {
	if len(names) > maxNames {
		return fmt.Sprintf("mix: it has at most %d names", maxNames)
	}
	for i, name := range names {
		switch {
		case !isName(name):
			return fmt.Sprintf("mix: %.60q is no name; write from 1 to %d bytes of plain text", name, maxNameBytes)
		case slices.Contains(names[:i], name):
			return fmt.Sprintf("mix: two jobs are called %q; give each a name of its own", name)
		}
	}
	return ""
}

func isName(text string) bool {
	return text != "" && len(text) <= maxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// mix is the user's own jobs.
type mix struct {
	requests []*request
	sums     []float64 // of the weights, up to and with each request
	seed     uint64
}

func newMix(jobs []NamedJob, seed uint64) (*mix, error) {
	m, sum := &mix{seed: seed}, 0.0
	for _, j := range jobs {
		r, err := j.request()
		if err != nil && j.Name != "" {
			err = fmt.Errorf("%s: %w", j.Name, err)
		}
		if err != nil {
			return nil, err
		}
		sum += cmp.Or(j.Weight, 1)
		m.requests, m.sums = append(m.requests, r), append(m.sums, sum)
	}
	return m, nil
}

func (j NamedJob) request() (r *request, err error) {
	if !(j.Weight >= 0 && j.Weight <= maxWeight) {
		return nil, job.Errorf(job.Invalid, "weight: it must be above 0, and at most a million")
	}
	r = &request{name: j.Name, body: j.Job}
	if r.spec, r.tasks, err = httpapi.ParseJob(j.Job); err == nil && r.spec.Key != "" {
		err = job.Errorf(job.Invalid, "job: key: with one, the job would run only once however often it is sent; leave it out")
	}
	return r, err
}

// draw picks the nth job at random. Only the seed and n decide, so callers need no lock, and two runs send the same.
func (m *mix) draw(n int) *request {
	var rng rand.PCG
	rng.Seed(m.seed, uint64(n))
	rng.Seed(rng.Uint64(), rng.Uint64()) // neighbouring seeds start alike
	point := float64(rng.Uint64()>>11) / (1 << 53) * m.sums[len(m.sums)-1]
	i, _ := slices.BinarySearch(m.sums, point)
	return m.requests[i]
}
