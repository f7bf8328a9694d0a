package forecast

const (
	// memory is over about how many jobs the regression runs.
	memory = 256
	// priorJobs is as how many jobs the first guess at the weights counts.
	priorJobs = 2
)

// load is what a job's remaining time is regressed on, each in seconds.
type load [3]float64

const (
	ownWork  = iota // what its tasks would take on an idle cluster
	shortage        // until enough slots have come free for them and for the owner's other tasks
	crowding        // a usual task's time, by how full the cluster is
)

// regression fits weights to recent jobs by least squares of the relative error.
type regression struct {
	products [len(load{})]load
	moments  load
	weights  load
}

var priorWeights = load{ownWork: 1, shortage: 1}

func (r *regression) predict(x load) (seconds float64) {
	for i := range x {
		seconds += r.weights[i] * x[i]
	}
	return seconds
}

func (r *regression) add(x load, seconds float64) {
	const keep, sweeps = 1 - 1.0/memory, 4
	scale := 1 / (seconds * (x[ownWork] + x[shortage] + x[crowding]))
	for i := range x {
		r.moments[i] = keep*r.moments[i] + scale*x[i]*seconds
		for k := range x {
			r.products[i][k] = keep*r.products[i][k] + scale*x[i]*x[k]
		}
	}
	// The weights move little from one job to the next, so a few sweeps of Gauss-Seidel keep up.
	for n := range sweeps * len(x) {
		i := n % len(x)
		others := r.predict(r.products[i]) - r.weights[i]*r.products[i][i]
		r.weights[i] = max(0, (r.moments[i]+priorJobs*priorWeights[i]-others)/(r.products[i][i]+priorJobs))
	}
}
