package run

import "time"

// syncPause is how long a joblog's rows gather for one sync. A row that is lost only makes its task run again.
const syncPause = time.Second

// syncer syncs a file in the background, so that no task waits for the disk.
type syncer struct {
	due       chan struct{} // has an element if something was written since the last sync began
	finishing chan struct{}
	ended     chan struct{}
	err       error // may be read once it has ended
}

func startSyncer(sync func() error) *syncer {
	s := &syncer{due: make(chan struct{}, 1), finishing: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		for range s.due {
			select {
			case <-time.After(syncPause):
			case <-s.finishing:
			}
			select {
			case <-s.due: // this sync covers that too
			default:
			}
			if s.err = sync(); s.err != nil {
				return
			}
		}
	}()
	return s
}

// ask has what was written so far synced soon. It returns the error of an earlier sync.
func (s *syncer) ask() error {
	select {
	case <-s.ended:
		return s.err
	default:
	}
	select {
	case s.due <- struct{}{}:
	default:
	}
	return nil
}

// finish returns once all that was asked for is synced. Nothing may be asked afterwards.
func (s *syncer) finish() error {
	close(s.due)
	close(s.finishing)
	<-s.ended
	return s.err
}
