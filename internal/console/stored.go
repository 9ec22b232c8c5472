package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"chorus/cluster"
	"chorus/internal/admin"
	"chorus/internal/run"
)

// A term's holder rewrites its heartbeat several times within this.
const heartbeatWait = 500 * time.Millisecond

// dialOrRead falls back on a run's folder, until a process that trains it writes its cluster file.
func dialOrRead(ctx context.Context, target string) (link, error) {
	before := modified(cluster.PrivateFile(target))
	l, err := dial(ctx, target)
	if errors.Is(err, ErrNoProcess) {
		l, err = serveStored(ctx, target)
		l.outdated = func() bool { return !modified(cluster.PrivateFile(target)).Equal(before) }
	}
	return l, err
}

func serveStored(ctx context.Context, path string) (link, error) {
	if !run.IsRun(path) {
		return link{}, fmt.Errorf("%s is a folder but no run: name a RUN, or a cluster file", path)
	}
	if isBeingTrained(path) {
		return link{}, fmt.Errorf("%s is being trained, but not by one process that answers on this host: name its cluster with --cluster FILE", path)
	}
	dir, err := filepath.Abs(path)
	if err != nil {
		return link{}, err
	}
	node, err := cluster.Start(ctx, cluster.Config{})
	if err != nil {
		return link{}, err
	}
	service, err := admin.StartStored(node, dir)
	if err != nil {
		node.Close()
		return link{}, err
	}
	return link{node: node, close: func() {
		service.Close()
		node.Close()
	}}, nil
}

// isBeingTrained reports whether a run has not ended, and its term's heartbeat still changes.
func isBeingTrained(dir string) bool {
	if submission, err := run.ReadSubmission(dir); err == nil && submission.Ending != "" {
		return false
	}
	heartbeats := func() (all string) {
		terms, _ := os.ReadDir(filepath.Join(dir, "terms"))
		for _, term := range terms {
			text, _ := os.ReadFile(filepath.Join(dir, "terms", term.Name()))
			all += string(text)
		}
		return all
	}
	before := heartbeats()
	time.Sleep(heartbeatWait)
	return heartbeats() != before
}

// modified is zero for a file that is not there.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
