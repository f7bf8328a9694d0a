package harrier

// WithInputsPerJob brings MapSeq's next job within a test's reach.
func WithInputsPerJob(inputs int) MapOption {
	return MapOption{func(o *mapOptions) { o.perJob = inputs }}
}
