package search

import "sync"

// EachAtOnce calls do for each of n sentences. It divides a GPU's large batch among the
// cores, since the card waits meanwhile.
func EachAtOnce(n int, do func(i int)) {
	const each = 128
	run := func(from, to int) {
		for i := from; i < to; i++ {
			do(i)
		}
	}
	var others sync.WaitGroup
	for ; n >= 2*each; n -= each {
		to := n
		others.Go(func() { run(to-each, to) })
	}
	run(0, n)
	others.Wait()
}
