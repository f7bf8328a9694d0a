package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier"
)

type driverFlags struct {
	networkFlags
	Workers int `default:"2" help:"Worker processes to start."`
	WaitFor int `help:"Workers to wait for, with those that join by themselves (default: those started)."`
}

// cluster is the driver's scheduler, its worker processes, and what it knows of who is alive.
type cluster struct {
	scheduler *harrier.Scheduler
	client    *harrier.Client
	shuffle   *shuffleClient
	children  map[string]*os.Process // by worker name
	// ctx ends, with a cause, when there is no hope of going on.
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu    sync.Mutex
	lives map[uint64]life // by boot id
}

// life is a context that ends when its worker leaves.
type life struct {
	ctx context.Context
	end context.CancelFunc
}

func startCluster(ctx context.Context, flags driverFlags) (*cluster, error) {
	want, shared := max(flags.Workers, flags.WaitFor, 1), os.Getenv(tokenVariable)
	if flags.Workers < 0 {
		return nil, errors.New("--workers: give 0 or more")
	}
	if want > flags.Workers && shared == "" {
		return nil, errors.New("no other worker can join without " + tokenVariable + "; give the driver and its workers the same one")
	}
	token := cmp.Or(shared, rand.Text())
	scheduler, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{
		Token: token, Listen: flags.Listen, Insecure: flags.Insecure,
		Central: true, Reserve: new(0.0), // The cluster is this engine's alone.
	})
	if err != nil {
		return nil, err
	}
	c := &cluster{scheduler: scheduler, client: scheduler.Client(), shuffle: newShuffleClient(token), lives: map[uint64]life{}}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	if shared != "" {
		log.Printf("others can join with: mapreduce worker --join %s", scheduler.Addr())
	}
	ready := make(chan struct{})
	c.running.Go(func() { c.watch(want, ready) })
	if err := c.spawn(flags, token, ready); err != nil {
		c.stop(err)
	}
	select {
	case <-ready:
		return c, nil
	case <-c.ctx.Done():
		c.close()
		return nil, context.Cause(c.ctx)
	}
}

func (c *cluster) spawn(flags driverFlags, token string, ready <-chan struct{}) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(c.scheduler.Addr())
	var exited atomic.Int64
	c.children = map[string]*os.Process{}
	for i := range flags.Workers {
		name := fmt.Sprintf("child-%d", i+1)
		child := exec.CommandContext(c.ctx, self, "worker", "--child", "--name", name, "--join", c.scheduler.Addr(),
			"--listen", net.JoinHostPort(host, "0"), "--insecure="+strconv.FormatBool(flags.Insecure),
			"--slots", strconv.Itoa(max(1, runtime.GOMAXPROCS(0)/flags.Workers)))
		child.Env, child.Stderr = append(os.Environ(), tokenVariable+"="+token), os.Stderr
		if _, err := child.StdinPipe(); err != nil {
			return err
		}
		if err := child.Start(); err != nil {
			return err
		}
		c.children[name] = child.Process
		c.running.Go(func() {
			_ = child.Wait()
			select {
			case <-ready:
				if exited.Add(1) == int64(flags.Workers) && os.Getenv(tokenVariable) == "" {
					c.stop(fmt.Errorf("every worker has ended, the last with %s", child.ProcessState))
				}
			default:
				c.stop(fmt.Errorf("a worker ended at its start, with %s", child.ProcessState))
			}
		})
	}
	return nil
}

// watch ends the life of each worker that leaves, and closes ready once enough are present.
func (c *cluster) watch(want int, ready chan<- struct{}) {
	present, enough := 0, sync.OnceFunc(func() { close(ready) })
	for event, err := range c.client.WatchWorkers(c.ctx) {
		if err != nil {
			c.stop(err)
			return
		}
		boot := event.Worker.BootID
		if event.Left {
			c.life(boot).end()
			if present--; present == 0 && c.ctx.Err() == nil {
				log.Print("no worker is left; waiting for one")
			}
			continue
		}
		if c.life(boot).ctx.Err() != nil { // It was only silent.
			c.mu.Lock()
			delete(c.lives, boot)
			c.mu.Unlock()
		}
		if present++; present >= want {
			enough()
		}
	}
}

// life takes an unknown worker to be alive, as its first result may overtake the news that it joined.
func (c *cluster) life(boot uint64) life {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, known := c.lives[boot]
	if !known {
		l.ctx, l.end = context.WithCancel(context.Background())
		c.lives[boot] = l
	}
	return l
}

// close kills the worker processes, which hold nothing but memory, and stops the scheduler.
func (c *cluster) close() {
	c.stop(nil)
	c.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.scheduler.Shutdown(ctx)
}
