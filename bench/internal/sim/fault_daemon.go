package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
)

// daemon is what one boot of a worker and of a scheduler have in common.
type daemon struct {
	process
	f        *faulty
	role     role
	peer     session.Peer
	links    session.Links[*end]
	timer    timer
	draining bool
}

// role is what differs between a worker and a scheduler.
type role interface {
	// answer takes a link that a scheduler has dialled.
	answer(e *end, from *ownerDaemon)
	onTick()
	onDrain()
	// onStop is the last that it does.
	onStop(polite bool)
	// restart boots another in its place.
	restart()
}

// succeed puts a boot on the same side of a partition as the last one on its host.
func (d *daemon) succeed(last *daemon) {
	if last.island != nil {
		d.moveTo(last.island)
	}
}

func (d *daemon) setTimer(wake proto.Time) {
	sooner := d.timer.set(d.f.now, wake)
	if !sooner {
		return
	}
	d.later(d.timer.alarm-d.f.now, func() {
		switch due, early := d.timer.ring(d.f.now); {
		case due:
			d.role.onTick()
		case early:
			d.setTimer(d.timer.wake)
		}
	})
}

func (d *daemon) stop(polite bool, darkFor time.Duration) {
	d.role.onStop(polite)
	d.die(darkFor)
}

// crash kills a daemon, now and then with its host, and starts another after a while.
func (d *daemon) crash() bool {
	if !d.alive() {
		return false
	}
	outage := d.net.outage()
	d.stop(false, pick(d.net.dice, outage, 0, 0))
	d.net.after(outage, d.role.restart)
	return true
}

func (d *daemon) drain() bool {
	d.on(func() {
		if !d.draining {
			d.net.note("%s drains", d.name)
			d.draining = true
			d.role.onDrain()
		}
	})
	return d.alive()
}

// stopPolitely drains a daemon as a signal does, and ends it if that takes too long.
func (d *daemon) stopPolitely() bool {
	if !d.alive() || d.draining {
		return false
	}
	d.drain()
	d.later(d.net.outage(), d.leave)
	return true
}

func (d *daemon) leave() {
	d.stop(true, 0)
	d.net.after(d.net.outage(), d.role.restart)
}
