package main

import (
	"context"
	"path/filepath"
	"time"
)

const (
	// mortalLabel keeps the task that kills workers from the one whose memory is watched.
	mortalLabel = "mortal"
	// maxKills is more workers than it should take to find that task out.
	maxKills = 8
	// killerRest leaves the cluster time for the other faults.
	killerRest = 20 * time.Second
)

// killWorkers has one job at a time whose task kills each worker that it runs on, beside the others' tasks.
func (c *cluster) killWorkers(ctx, loading context.Context, via caller) {
	defer via.close()
	const script = `sleep 0.5; pid=$(cat "$PID_FILE") && echo "$LIFE" >>"$0" && rm "$PID_FILE" && kill -9 "$pid"; sleep 60`
	for n, rest := 0, time.Second; pause(loading, rest); n, rest = n+1, killerRest {
		victims := filepath.Join(c.folder, "victims")
		j := &job{Name: "killer", Durable: c.durable && n%2 == 1, Require: map[string]string{mortalLabel: "yes"}}
		j.Tasks = []task{{Command: []string{"sh", "-c", script, victims}}}
		limited, cancel := context.WithTimeout(ctx, 3*hangTimeout)
		results, err := via.run(limited, j)
		if cancel(); ctx.Err() == nil {
			c.judgeKiller(results, takeLives(victims), err)
		}
	}
}

func (c *cluster) judgeKiller(results []result, victims []string, err error) {
	if err != nil || len(results) != 1 || results[0].state != "lost" || len(victims) == 0 || len(victims) > maxKills {
		c.violate("the task that kills workers took %v, and ended with %.300v: %v", victims, results, err)
	} else {
		c.count("tasks that killed workers and ended lost", 1)
	}
}
