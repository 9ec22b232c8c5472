// Package must lets a benchmark or recipe read as its method. None can go on after an error, so
// one ends the work, as t.Fatal ends a test: deferred calls run, and Catch returns the error.
// Only the goroutine that called Catch may fail in this way.
package must

import "fmt"

type failure struct{ err error }

// Do ends the work if there is an error.
func Do(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Get returns the value, or ends the work if there is an error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Failf ends the work with a new error.
func Failf(format string, values ...any) { panic(failure{fmt.Errorf(format, values...)}) }

// Catch does some work, and returns the error that ended it, if any.
func Catch(work func()) (err error) {
	defer func() {
		cause := recover()
		if failed, ok := cause.(failure); ok {
			err = failed.err
		} else if cause != nil {
			panic(cause)
		}
	}()
	work()
	return nil
}
