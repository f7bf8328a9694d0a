package fleet

// RackLabel names a worker's rack.
const RackLabel = "rack"

// Rack is empty for the workers that lack the label, which count as one rack.
func (v *Worker) Rack() string { return v.Info.Labels[RackLabel] }
