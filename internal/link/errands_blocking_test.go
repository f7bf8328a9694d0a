package link

import (
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harrier-sched/harrier/internal/wire"
)

func TestErrandsThatAllBlockDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const errands = 100
		a, b := net.Pipe()
		near, far := New(a), New(b)
		farEnd, release := listen(far, Watch{}), make(chan struct{})
		defer close(release)
		var started atomic.Int64
		go func() {
			defer far.Close()
			far.Post(&wire.Credit{})
			if time.Sleep(errandTimeout * 3 / 2); started.Load() != errands {
				t.Errorf("%d of %d errands have started", started.Load(), errands)
			}
		}()
		_ = near.ServeErrands(Watch{}, func([]wire.Message) {
			for range errands {
				near.Errand(func() {
					started.Add(1)
					<-release
				})
			}
		})
		_, _ = farEnd()
	})
}
