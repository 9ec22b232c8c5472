package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"chorus/bench/must"
	"chorus/internal/disk"
	"chorus/internal/private"
)

// stepsDir holds, for each step, its command, its log, its CPU seconds and, once it is done, its output.
const stepsDir = "steps"

// A study runs commands of chorus in its folder, each once. After a failure it
// runs nothing more.
type study struct {
	chorus, data, dir  string
	domain, dictionary string
	updates, workers   int

	ctx   context.Context
	fail  context.CancelCauseFunc
	steps sync.Map // a name → the func() that does it once
}

func (s *study) path(name ...string) string { return filepath.Join(s.dir, filepath.Join(name...)) }

func (s *study) read(name string) []byte { return must.Get(os.ReadFile(s.path(name))) }

func (s *study) lines(name string) []string {
	return strings.Split(strings.TrimSuffix(string(s.read(name)), "\n"), "\n")
}

// share has the workers take the work in order. A failure ends the study's context, as its cause.
func (s *study) share(work []func()) {
	var workers errgroup.Group
	workers.SetLimit(s.workers)
	for _, do := range work {
		workers.Go(func() error {
			if err := must.Catch(do); err != nil {
				s.fail(err)
			}
			return nil
		})
	}
	_ = workers.Wait()
}

// step runs chorus with the words of a command, reading the file input if that is not
// empty. It returns the file that holds the output.
func (s *study) step(name, input, command string) (output string) {
	output = filepath.Join(stepsDir, name+".out")
	// If the step fails, OnceFunc has every caller fail.
	do, _ := s.steps.LoadOrStore(name, sync.OnceFunc(func() { s.execute(s.path(stepsDir, name), input, command) }))
	do.(func())()
	return output
}

func (s *study) execute(base, input, command string) {
	must.Do(context.Cause(s.ctx))
	recorded, err := os.ReadFile(base + ".command")
	if err == nil && string(recorded) != command {
		must.Failf("%s was begun with another command (%s): give another folder, or delete %[1]s.* and what it made", base, recorded)
	}
	if !disk.Absent(base + ".out") {
		return
	}
	must.Do(os.WriteFile(base+".command", []byte(command), 0o600))
	logFile := must.Get(os.OpenFile(base+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer func() { _ = logFile.Close() }() // only chorus writes to it

	log.Printf("chorus %s", command)
	var output bytes.Buffer
	c := exec.CommandContext(s.ctx, s.chorus, strings.Fields(command)...)
	c.Dir, c.Env, c.Stdout, c.Stderr = s.dir, append(os.Environ(), "GOMAXPROCS=1", "CHORUS_CLUSTER="), &output, logFile
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // it must get one signal, since a second one skips the save
	c.Cancel = func() error { return c.Process.Signal(syscall.SIGTERM) }
	if input != "" {
		c.Stdin = bytes.NewReader(s.read(input))
	}
	err = c.Run()
	if c.ProcessState != nil {
		seconds := s.seconds(filepath.Base(base)) + (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()
		err = errors.Join(err, os.WriteFile(base+".seconds", fmt.Append(nil, seconds), 0o600))
	}
	if err != nil {
		must.Failf("chorus %s: %w (see %s.log)", command, err, base)
	}
	must.Do(disk.WriteFile(base+".out", private.OwnerOnly, disk.Bytes(output.Bytes())))
}

// seconds is the CPU time that a step has taken so far.
func (s *study) seconds(name string) float64 {
	text, _ := os.ReadFile(s.path(stepsDir, name+".seconds")) // there is none before it runs
	seconds, _ := strconv.ParseFloat(string(text), 64)
	return seconds
}
