package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that Ctrl-C, SIGTERM or a closed terminal cancels.
// A second Ctrl-C ends the process at once; schedulers repeat the others.
func untilSignal() (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Ctrl-C also ends the tee that stderr goes to, and the run must still be saved.
	signal.Ignore(syscall.SIGPIPE)

	go func() {
		select {
		case received := <-signals:
			signal.Reset(syscall.SIGINT)
			if onTerminal() {
				_, _ = os.Stderr.WriteString("\r") // the echo of Ctrl-C would shift the bar
			}
			cancel(stoppedError{errors.New("stopped by a signal"), 128 + int(received.(syscall.Signal))})
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel(nil)
	}
}

// stoppedBy returns the error that exits with the code of ctx's signal.
func stoppedBy(ctx context.Context, meaning string) error {
	return fmt.Errorf("%w: %s", context.Cause(ctx), meaning)
}

// signalOr returns err, unless that only says that a signal cancelled ctx.
func signalOr(ctx context.Context, err error, meaning string) error {
	if errors.Is(err, context.Canceled) {
		return stoppedBy(ctx, meaning)
	}
	return err
}

// interruptible does work that a signal cancels. meaning says what is then left.
func interruptible(meaning string, work func(context.Context) error) error {
	ctx, release := untilSignal()
	defer release()
	return signalOr(ctx, work(ctx), meaning)
}
