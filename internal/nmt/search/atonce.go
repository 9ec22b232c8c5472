package search

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// EachAtOnce calls do for each of n sentences. It divides a GPU's large batch among the
// cores, since the card waits meanwhile. A panic reaches the caller.
func EachAtOnce(n int, do func(i int)) {
	const each = 128
	run := func(from, to int) {
		for i := from; i < to; i++ {
			do(i)
		}
	}
	var others sync.WaitGroup
	var panicked atomic.Value
	for ; n >= 2*each; n -= each {
		to := n
		others.Go(func() {
			defer func() {
				if reason := recover(); reason != nil {
					panicked.Store(fmt.Sprintf("%v\n%s", reason, debug.Stack()))
				}
			}()
			run(to-each, to)
		})
	}
	run(0, n)
	if others.Wait(); panicked.Load() != nil {
		panic(panicked.Load())
	}
}
