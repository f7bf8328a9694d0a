package worker

// WorkDir makes an empty folder in the worker's store, which may outlast the task.
func (t *Task) WorkDir() (dir string, remove func(), err error) {
	if t.ctx == nil {
		return "", nil, errNoTask
	}
	return t.ctx.slot.slots.supplies.member.Store.WorkDir()
}
