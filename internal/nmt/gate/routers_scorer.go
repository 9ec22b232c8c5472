package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"chorus/gpu"
)

// cardTime is far above what a sum takes on a card that works, and what it takes to compile its kernel.
const cardTime = time.Minute

var errHangs = fmt.Errorf("it has not answered for %s", cardTime)

// A Scorer runs routers for one caller: on a card for as long as that works, and otherwise on the host.
// Both give the same bits. So a run can outlive the card of its coordinator's node.
type Scorer struct {
	routers
	// card is nil once it has been given up, and table until its first use.
	card  gpu.Bagger
	table gpu.Table
}

// NewScorer takes the shape and the weights of routers. The card may be nil.
func NewScorer(shape Shape, weights []float32, card gpu.Bagger) *Scorer {
	return &Scorer{routers: newRouters(shape, weights), card: card}
}

// Score returns the logits, as [sources, components]. If it gives the card up, it also says why.
func (s *Scorer) Score(sources [][]int32) (logits []float32, warning error) {
	logits = make([]float32, len(sources)*s.Components)
	for done := 0; done < len(sources); {
		bags := s.bags(sources[done:])
		sums := logits[done*s.Components:][:len(bags.Ends)*s.Components]
		done += len(bags.Ends)
		if s.card != nil && bags.Values(s.Components) <= gpu.BagValues {
			if warning = s.sumOnCard(sums, bags); warning == nil {
				continue
			}
		}
		_ = s.Sum(sums, bags) // the host never fails
	}
	return logits, warning
}

// sumOnCard works on copies, since a card that hangs may go on using them.
func (s *Scorer) sumOnCard(sums []float32, bags gpu.Bags) error {
	work, got := *s, make([]float32, len(sums))
	err := inTime(func() error { return work.tryCard(got, bags) }, work.Close)
	if errors.Is(err, errHangs) {
		s.card, s.table = nil, nil
		return err
	}
	if s.table = work.table; err != nil {
		s.Close()
	}
	copy(sums, got)
	return err
}

// inTime leaves a call behind if it takes longer than cardTime, and calls late if that ever ends.
func inTime(call func() error, late func()) error {
	ended := make(chan error, 1)
	go func() {
		defer func() {
			if reason := recover(); reason != nil { // no supervisor would catch it here
				ended <- fmt.Errorf("panic: %v", reason)
			}
		}()
		ended <- call()
	}()
	select {
	case err := <-ended:
		return err
	case <-time.After(cardTime):
		go func() {
			<-ended
			late()
		}()
		return errHangs
	}
}

// tryCard holds a card's first sums to the host's.
func (s *Scorer) tryCard(sums []float32, bags gpu.Bags) (err error) {
	if s.table != nil {
		return s.table.Sum(sums, bags)
	}
	if s.table, err = s.card.NewTable(s.HostTable); err != nil {
		return err
	}
	if err := s.table.Sum(sums, bags); err != nil {
		return err
	}
	want := make([]float32, len(sums))
	if _ = s.Sum(want, bags); !slices.Equal(sums, want) {
		return errors.New("its scores differ from the processor's")
	}
	return nil
}

// Close frees the card's memory. The host then does the work.
func (s *Scorer) Close() {
	if table := s.table; table != nil {
		_ = inTime(func() error { table.Close(); return nil }, func() {}) // nothing more is asked of the card
	}
	s.card, s.table = nil, nil
}
