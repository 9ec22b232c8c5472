package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"chorus/internal/disk"
	"chorus/internal/model"
)

const holdVariable = "CHORUS_TEST_HOLD_RUN"

func TestMain(m *testing.M) {
	if dir := os.Getenv(holdVariable); dir != "" {
		term := must(takeTerm(context.Background(), dir, patient(disk.System)))
		fmt.Println(term.Number())
		must(io.Copy(io.Discard, os.Stdin))
		check(term.Close())
		return
	}
	goleak.VerifyTestMain(m)
}

func TestLiveHolderIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "run")
	term := must(TakeTerm(t.Context(), dir))
	_, err := TakeTerm(t.Context(), dir)
	wantError(t, err, ErrInUse, dir, must(os.Hostname()), "process "+strconv.Itoa(os.Getpid()))
	check(errors.Join(save(term, 1, 1), publish(term, 1), publish(term, 2), term.Close(), term.Close()))
	wantWhole(t, must(OpenModel(dir)), 2)
	wantNames(t, filepath.Join(dir, termsDir), "1")
	wantNames(t, filepath.Join(dir, stagingDir))
}

func TestKilledHolderIsReplacedAtOnce(t *testing.T) {
	dir := t.TempDir()
	child := exec.Command(must(os.Executable()))
	child.Env = append(os.Environ(), holdVariable+"="+dir)
	must(child.StdinPipe())
	out := bufio.NewReader(must(child.StdoutPipe()))
	check(child.Start())
	must(out.ReadString('\n'))

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := takeTerm(ctx, dir, patient(&testDisk{}))
	check(child.Process.Kill())
	wantError(t, child.Wait(), nil, "killed")
	wantError(t, err, context.DeadlineExceeded)
	if term := take(t, dir, patient(&testDisk{})); term.Number() != 2 {
		t.Errorf("took term %d", term.Number())
	}
}

func TestHolderOnAnotherHost(t *testing.T) {
	dir, elsewhere := t.TempDir(), patient(&testDisk{})
	elsewhere.host = "elsewhere"
	check(take(t, dir, elsewhere).Close())
	check(take(t, dir, patient(&testDisk{})).Close())

	// A free lock says nothing about another host.
	die(take(t, dir, elsewhere))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := takeTerm(ctx, dir, patient(&testDisk{}))
	wantError(t, err, context.DeadlineExceeded)
	take(t, dir, impatient())
	wantNames(t, filepath.Join(dir, termsDir), "1", "2", "3", "4")
}

func TestOddTermFiles(t *testing.T) {
	first := newRun(t)
	dir := first.Dir()
	die(first)
	check(os.WriteFile(termPath(dir, 1), []byte(`{"version":2,"beat":"x"}`), 0o666))
	_, err := takeTerm(t.Context(), dir, impatient())
	wantError(t, err, nil, "newer Chorus")

	check(os.Truncate(termPath(dir, 1), 0))
	die(take(t, dir, impatient()))

	check(errors.Join(os.Remove(termPath(dir, 1)), os.Remove(termPath(dir, 2))))
	take(t, dir, patient(&testDisk{}))
	wantNames(t, filepath.Join(dir, stagingDir), "3")
}

func TestExactlyOneRacingTakerWins(t *testing.T) {
	for _, start := range []string{"new", "closed", "dead"} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(t.TempDir(), "run")
			switch start {
			case "closed":
				check(take(t, dir, impatient()).Close())
			case "dead":
				die(take(t, dir, impatient()))
			}
			var terms [8]*Term
			var errs [8]error
			var group sync.WaitGroup
			for i := range terms {
				group.Go(func() {
					terms[i], errs[i] = takeTerm(t.Context(), dir, environment{&testDisk{}, "here", patience})
				})
			}
			group.Wait()
			winners := 0
			for i, term := range terms {
				if term == nil {
					wantError(t, errs[i], ErrInUse)
					continue
				}
				winners++
				check(errors.Join(term.Log(i), term.Close()))
			}
			if winners != 1 {
				t.Errorf("%d takers won", winners)
			}
		})
	}
}

func TestTakerFrozenBeforeItsStagingFolderLoses(t *testing.T) {
	dir, d := t.TempDir(), &testDisk{}
	var successor *Term
	d.before = func(string, string) error {
		if successor == nil {
			successor = take(t, dir, impatient())
		}
		return nil
	}
	check(create(dir))
	frozen := &Term{env: patient(d), dir: dir}
	wantError(t, frozen.take(1), ErrDeposed)
	wantNames(t, filepath.Join(dir, stagingDir), "2")
	check(publish(successor, 1))
}

func TestEndedTermCannotWrite(t *testing.T) {
	for name, end := range map[string]func(*Term){
		"closed":  func(term *Term) { check(term.Close()) },
		"deposed": func(term *Term) { take(t, term.Dir(), impatient()) },
	} {
		term := take(t, t.TempDir(), patient(&testDisk{}))
		check(errors.Join(term.Log(1), save(term, 1, 1), term.Log(2), publish(term, 1)))
		want := saved(term.Dir())
		end(term)
		_, restoreErr := term.RestoreCheckpoint(testSlots, nil)
		for _, err := range []error{
			restoreErr, save(term, 1, 1), save(term, 2, 1), snapshot(term, 2), publish(term, 2),
			term.Log(3), term.WriteFile(SettingsFile, disk.Bytes(nil)), term.Next(),
		} {
			wantError(t, err, ErrDeposed)
		}
		if !maps.Equal(saved(term.Dir()), want) || disk.Exists(term.fence.Load().Staging) {
			t.Errorf("a %s term changed the run", name)
		}
	}
}

func TestNextFencesASaveUnderWay(t *testing.T) {
	term := newRun(t)
	err := term.PublishModel(describe(1), func(component int, part string) (model.Vector, error) {
		if component == 1 {
			check(term.Next())
		}
		return vectors(1)(component, part)
	})
	wantError(t, err, ErrDeposed)
	wantNames(t, term.Dir(), stagingDir, termsDir)
	wantNames(t, filepath.Join(term.Dir(), termsDir), "1", "2")
	check(publish(term, 2))
}

func TestWhichFoldersMayBecomeARun(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"data", ".chorus-preparing-123", "lost+found"} {
		check(os.Mkdir(filepath.Join(dir, name), 0o777))
	}
	notes := filepath.Join(dir, "notes.txt")
	check(os.WriteFile(notes, nil, 0o666))
	_, err := TakeTerm(t.Context(), dir)
	wantError(t, err, nil, "not a run", "notes.txt")
	_, err = TakeTerm(t.Context(), notes)
	wantError(t, err, nil, "is a file")
	wantNames(t, dir, ".chorus-preparing-123", "data", "lost+found", "notes.txt")

	check(os.Remove(notes))
	check(take(t, dir, impatient()).Close())
	if !IsRun(dir) || IsRun(filepath.Join(dir, "data")) {
		t.Error("IsRun is wrong")
	}

	staging := filepath.Join(dir, stagingDir)
	check(errors.Join(os.Remove(staging), os.Symlink(t.TempDir(), staging)))
	_, err = TakeTerm(t.Context(), dir)
	wantError(t, err, nil, "not a link")
}
