package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"chorus/internal/disk"
	"chorus/internal/private"
)

// stepsDir holds, for each step, its command, its log, its CPU seconds and, once it is done, its output.
const stepsDir = "steps"

// A study runs commands of chorus in its folder, each once. After a failure it
// runs nothing more, and results are empty.
type study struct {
	chorus, data, dir  string
	domain, dictionary string
	updates, workers   int

	ctx   context.Context
	fail  context.CancelCauseFunc
	steps sync.Map // a name → the func() that does it once
}

func (s *study) path(name ...string) string { return filepath.Join(s.dir, filepath.Join(name...)) }

func (s *study) check(err error) {
	if err != nil {
		s.fail(err)
	}
}

func (s *study) read(name string) []byte {
	text, err := os.ReadFile(s.path(name))
	s.check(err)
	return text
}

func (s *study) lines(name string) []string {
	return strings.Split(strings.TrimSuffix(string(s.read(name)), "\n"), "\n")
}

// share has the workers take the work in order.
func (s *study) share(work []func()) {
	next := make(chan func())
	var workers sync.WaitGroup
	for range s.workers {
		workers.Go(func() {
			for do := range next {
				do()
			}
		})
	}
	for _, do := range work {
		next <- do
	}
	close(next)
	workers.Wait()
}

// step runs chorus with the words of a command, reading the file input if that is not
// empty. It returns the file that holds the output.
func (s *study) step(name, input, command string) (output string) {
	output = filepath.Join(stepsDir, name+".out")
	do, _ := s.steps.LoadOrStore(name, sync.OnceFunc(func() {
		if s.ctx.Err() == nil {
			s.check(s.execute(s.path(stepsDir, name), input, command))
		}
	}))
	do.(func())()
	return output
}

func (s *study) execute(base, input, command string) (err error) {
	recorded, err := os.ReadFile(base + ".command")
	if err == nil && string(recorded) != command {
		return fmt.Errorf("%s was begun with another command (%s): give another folder, or delete %[1]s.* and what it made", base, recorded)
	}
	if _, err := os.Stat(base + ".out"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(base+".command", []byte(command), 0o600); err != nil {
		return err
	}
	logFile, err := os.OpenFile(base+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, logFile.Close()) }()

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
		return fmt.Errorf("chorus %s: %w (see %s.log)", command, err, base)
	}
	return disk.WriteFile(base+".out", private.OwnerOnly, disk.Bytes(output.Bytes()))
}

// seconds is the CPU time that a step has taken so far.
func (s *study) seconds(name string) float64 {
	text, _ := os.ReadFile(s.path(stepsDir, name+".seconds")) // there is none before it runs
	seconds, _ := strconv.ParseFloat(string(text), 64)
	return seconds
}
