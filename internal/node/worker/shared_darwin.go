package worker

// memoryFile returns nil, since macOS has no such file that another process could open.
func memoryFile([]byte) *sharedFile { return nil }
