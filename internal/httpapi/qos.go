package httpapi

import (
	"encoding/json"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

var qosFields = []field[job.QoS]{
	{"time", func(r reader, q *job.QoS) error { return r.number(&q.Time) }},
	{"cost", func(r reader, q *job.QoS) error { return r.number(&q.Cost) }},
	{"reliability", func(r reader, q *job.QoS) error { return r.number(&q.Reliability) }},
	{"budget", func(r reader, q *job.QoS) error { return r.number(&q.Budget) }},
}

func readQoS(r reader, q *request) error {
	var qos job.QoS
	err := readFields(r, `an object; write it like {"time": 1, "cost": 3}`, qosFields, &qos)
	q.spec.QoS = qos.OrNil()
	return err
}

func (r reader) number(into *float64) error {
	const want = "a number; write it like 0.5"
	return scalar(r, want, func(number json.Number) (err error) {
		if *into, err = number.Float64(); err != nil {
			return mismatch(number, want)
		}
		return nil
	})
}

type forecastView struct {
	Finish         time.Time `json:"finish"`
	MarginMS       float64   `json:"margin_ms"`
	DeadlineChance float64   `json:"deadline_chance"`
}

func viewForecast(s *job.Status) *forecastView {
	f := s.Forecast
	if f == nil {
		return nil
	}
	return &forecastView{Finish: s.Finish().UTC(), MarginMS: milliseconds(f.Margin), DeadlineChance: f.Chance}
}
