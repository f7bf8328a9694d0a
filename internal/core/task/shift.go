package task

// Shift moves the first tasks of a group's line, up to so many, to the end of another's.
func (t *Table) Shift(from, to, most int) {
	for range min(most, t.cfg.Job.ChangeLine(from).Len()) {
		a := &t.attempts[t.lines.takeNext(from)]
		a.leaveLine()
		a.Regroup(to)
		t.lines.put(a, false)
	}
}
