package plan

// mct gives each task, as it comes, the machine of minimum completion time.
func mct(l *listing) { l.inOrder(upTo(len(l.Times))) }

// longestFirst is mct on the tasks by falling length.
func longestFirst(l *listing) { l.inOrder(l.longestFirst) }

// minMin places next the task that can end soonest.
func minMin(l *listing) { l.inBatches(func(o offer) float64 { return -o.price }) }

// maxMin places next the task whose soonest end is latest.
func maxMin(l *listing) { l.inBatches(func(o offer) float64 { return o.price }) }

// sufferage places next the task that loses most by not getting its best machine.
func sufferage(l *listing) { l.inBatches(func(o offer) float64 { return o.secondPrice - o.price }) }
