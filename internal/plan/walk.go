package plan

// walk is a schedule that says in constant time what a move or a swap would do to its strain.
//
// The score is a poor guide: only the last machine counts, so nearly every change leaves it as it was. In the strain,
// each machine that ends above a waterline counts, by the square of its height. Taking work off any nearly last
// machine is then a gain, and so is any change that saves more time on one than it adds to another.
type walk struct {
	*schedule
	pull      measures  // the weights of the strain
	waterline float64   // see focus
	stiffness float64   // of a squared second above it
	deadline  float64   // past which a machine hits a wall
	wall      float64   // what passing a limit adds at once
	strains   []float64 // of each machine
	thrift    float64   // see save
}

// change moves a task to a machine. In a swap, another task goes the opposite way.
type change struct{ task, to, other int }

const noTask = -1

// focus sets the strain for the plan as it now is. The machines' heights above the waterline add up to blur times the
// makespan: the less blur, the closer the strain follows the score. While no plan within the limits is known,
// the strain is mostly the share by which they are passed.
func (w *walk) focus(weight measures, blur float64, known measures) {
	w.pull, w.deadline, w.wall = weight, Impossible, 1
	if w.excess(known) > 0 {
		const faint = 1e-4
		w.pull, w.wall = measures{faint * weight.makespan, faint * weight.cost, faint * weight.failures}, 0
	}
	if excess(known.makespan, w.Goal.Deadline) > 0 {
		w.pull.makespan += 1 / w.Goal.Deadline
	} else if w.Goal.Deadline > 0 {
		w.deadline = w.Goal.Deadline * (1 + rounding)
	}

	if w.Goal.MaxCost > 0 && w.wall > 0 {
		w.save()
	}

	makespan := w.measure().makespan
	depth := blur * max(makespan, rounding*w.unit.makespan)
	w.waterline, w.stiffness = makespan-depth, w.pull.makespan/(2*depth)
	for range 8 { // Newton's method, from below
		height, above := 0.0, 0.0
		for m := range w.load {
			if h := w.end(m) - w.waterline; h > 0 {
				height, above = height+h, above+1
			}
		}
		if height < 1.01*depth {
			break
		}
		w.waterline += (height - depth) / above
	}
	for m := range w.load {
		w.strains[m] = w.strain(w.end(m))
	}
}

// save puts a price on cost, which rises while the plan is at its limit and falls while it is not: a Lagrange multiplier.
// With the wall alone, the first changes would use up the money, and none could be saved for better ones.
func (w *walk) save() {
	const factor = 1.3
	if unspent := 1 - w.cost/w.Goal.MaxCost; unspent*float64(len(w.on)) < 0.5 { // less than half a task
		w.thrift = min(max(w.thrift, 0.1)*factor, 100)
	} else {
		w.thrift /= factor
	}
	w.pull.cost += w.thrift / w.Goal.MaxCost
}

func (w *walk) strain(end float64) float64 {
	height := max(0, end-w.waterline)
	strain := w.stiffness * height * height
	if end > w.deadline {
		strain += w.wall + end/w.deadline - 1
	}
	return strain
}

func (w *walk) overspending(cost float64) float64 {
	if over := excess(cost, w.Goal.MaxCost); over > 0 {
		return w.wall + over
	}
	return 0
}

// rise is what c would add to the strain. It is Impossible if c cannot be made, or changes nothing.
func (w *walk) rise(c change) float64 {
	from, row := w.on[c.task], w.Times[c.task]
	onFrom, onTo := -row[from], row[c.to]
	if c.other != noTask {
		row = w.Times[c.other]
		onFrom, onTo = onFrom+row[from], onTo-row[c.to]
	}
	if from == c.to || onFrom+onTo == Impossible {
		return Impossible
	}
	fromEnd := w.load[from] + onFrom
	if c.other == noTask && w.count[from] == 1 {
		fromEnd = 0
	}
	rise := w.strain(fromEnd) + w.strain(w.load[c.to]+onTo) - w.strains[from] - w.strains[c.to]
	if w.timeOnly {
		return rise
	}
	a, b := &w.Machines[from], &w.Machines[c.to]
	cost := onFrom*a.Cost + onTo*b.Cost
	if c.other == noTask {
		rise += w.pull.failures * (b.Failure - a.Failure)
	}
	return rise + w.pull.cost*cost + (w.overspending(w.cost+cost) - w.overspending(w.cost))
}

func (w *walk) apply(c change) {
	from := w.on[c.task]
	w.move(c.task, c.to)
	if c.other != noTask {
		w.move(c.other, from)
	}
	w.strains[from], w.strains[c.to] = w.strain(w.end(from)), w.strain(w.end(c.to))
}
