package run

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"chorus/internal/disk"
	"chorus/internal/model"
)

// changes are applied to a run with checkpoint 1, which needs snapshot 1, and a model of step 1.
var changes = map[string]func(*Term) error{
	"checkpoint": func(term *Term) error { return save(term, 2, 1) },
	"model":      func(term *Term) error { return publish(term, 2) },
	"snapshot":   func(term *Term) error { return snapshot(term, 1) },
	"settings":   func(term *Term) error { return term.WriteFile(SettingsFile, disk.Bytes([]byte("new"))) },
	"replay": func(term *Term) error {
		return term.WriteFolder(ReplayDir, func(dir string) error { return disk.Create(term.env.disk, dir+"/pairs", 0, disk.Bytes(nil)) })
	},
	"log": func(term *Term) error { return term.Log(2) },
	"restore": func(term *Term) error {
		// An empty folder is a damaged checkpoint.
		check(os.Mkdir(filepath.Join(term.Dir(), checkpointsDir, stepName(9)), 0o777))
		checkpoint, err := term.RestoreCheckpoint(testSlots, nil)
		if err == nil {
			checkpoint.Close()
		}
		return err
	},
}

// atEveryCall runs each change again and again, with the hook at its first call
// to the disk, then at its second, and so on. It calls after when the change ends.
func atEveryCall(t *testing.T, try func(t *testing.T, term *Term) (hook func(call string, past int) error, after func(error))) {
	start := newRun(t)
	check(errors.Join(start.WriteFile(SettingsFile, disk.Bytes([]byte("old"))), start.Log(1), snapshot(start, 1), save(start, 1, 1, 1), publish(start, 1), changes["replay"](start), start.Close()))

	for name, change := range changes {
		for _, noExchange := range []bool{false, true} {
			if noExchange && name != "model" && name != "snapshot" && name != "replay" {
				continue
			}
			t.Run(fmt.Sprintf("%s, no exchange %t", name, noExchange), func(t *testing.T) {
				t.Parallel()
				for at := 0; !t.Failed(); at++ {
					dir, d, calls := t.TempDir(), &testDisk{noExchange: noExchange}, 0
					check(os.CopyFS(dir, os.DirFS(start.Dir())))
					term := take(t, dir, patient(d))
					hook, after := try(t, term)
					d.before = func(call, _ string) error {
						if calls++; calls <= at {
							return nil
						}
						return hook(call, calls-at-1)
					}
					err := change(term)
					d.before = nil
					if calls <= at {
						if err != nil || at == 0 {
							t.Fatalf("%d calls, none hindered, gave %v", calls, err)
						}
						return
					}
					after(err)
				}
			})
		}
	}
}

func wantRecovery(t *testing.T, term *Term) {
	t.Helper()
	checkpoint := must(term.RestoreCheckpoint(testSlots, nil))
	wantWhole(t, checkpoint.Model, 1, 2)
	for _, step := range checkpoint.Progress.Snapshots {
		wantWhole(t, must(term.OpenSnapshot(step)), step)
	}
	wantWhole(t, must(model.Open(filepath.Join(term.Dir(), ModelDir))), 1, 2)
	files := saved(term.Dir())
	if settings := files[SettingsFile]; settings != "old" && settings != "new" || files[metricsFile] != "1\n" {
		t.Errorf("the settings are %q and the metrics %q", settings, files[metricsFile])
	}
	if _, ok := files[ReplayDir+"/pairs"]; !ok {
		t.Error("the replayed pairs are lost")
	}
	for name := range files {
		if strings.Contains(name, disk.PreviousSuffix) {
			t.Errorf("%s was left", name)
		}
	}
	wantNames(t, filepath.Join(term.Dir(), stagingDir), numberName(term.Number()))
	wantNames(t, term.fence.Load().Staging)
}

func TestFullDiskAtEveryCall(t *testing.T) {
	atEveryCall(t, func(t *testing.T, term *Term) (func(string, int) error, func(error)) {
		var failed string
		hook := func(call string, past int) error {
			if past > 0 {
				return nil
			}
			failed = call
			return syscall.ENOSPC
		}
		return hook, func(err error) {
			if failed != "remove" {
				wantError(t, err, syscall.ENOSPC, "is full", term.Dir(), "intact")
				wantNames(t, term.fence.Load().Staging)
			}
			if metrics := saved(term.Dir())[metricsFile]; metrics != "1\n" {
				t.Errorf("the metrics are %q", metrics)
			}
			check(term.Next())
			wantRecovery(t, term)
		}
	})
}

func TestCrashAtEveryCall(t *testing.T) {
	atEveryCall(t, func(t *testing.T, term *Term) (func(string, int) error, func(error)) {
		return func(string, int) error { return syscall.EIO }, func(error) {
			die(term)
			// Readers do not wait for the next term.
			for _, path := range []string{term.Dir(), filepath.Join(term.Dir(), ModelDir)} {
				m := must(OpenModel(path))
				if !strings.HasPrefix(filepath.Base(m.Dir), ModelDir) {
					t.Errorf("opened %s, not the model", m.Dir)
				}
				wantWhole(t, m, 1, 2)
			}
			wantRecovery(t, take(t, term.Dir(), patient(&testDisk{})))
		}
	})
}

func TestHolderFrozenAtEveryCallChangesNothingOnWaking(t *testing.T) {
	atEveryCall(t, func(t *testing.T, term *Term) (func(string, int) error, func(error)) {
		var want map[string]string
		var successor *Term
		hook := func(_ string, past int) error {
			if past == 0 {
				successor = take(t, term.Dir(), impatient())
				wantRecovery(t, successor)
				want = saved(term.Dir())
			}
			return nil
		}
		return hook, func(err error) {
			wantError(t, err, ErrDeposed)
			if !maps.Equal(saved(term.Dir()), want) {
				t.Error("the deposed holder changed the run")
			}
			wantNames(t, filepath.Join(term.Dir(), stagingDir), numberName(successor.Number()))
			check(successor.Close())
		}
	})
}

func TestAllIsSyncedBeforeItIsPublishedOrReliedOn(t *testing.T) {
	d := &testDisk{}
	term := take(t, t.TempDir(), patient(d))
	check(errors.Join(save(term, 1, 1), publish(term, 1)))

	unsynced, renames := map[string]bool{}, 0
	d.before = func(call, path string) error {
		switch path = filepath.Clean(path); call {
		case "write", "mkdir":
			unsynced[path] = true
		case "open":
			if dir := filepath.Dir(path); dir != term.Dir() {
				unsynced[dir] = true
			}
		case "sync":
			delete(unsynced, path)
		case "rename", "exchange":
			if len(unsynced) > 0 {
				t.Errorf("%s of %s before a sync of %q", call, path, slices.Sorted(maps.Keys(unsynced)))
			}
			renames++
			if call == "exchange" {
				unsynced[term.Dir()] = true
			} else {
				unsynced[filepath.Join(term.Dir(), checkpointsDir)] = true
			}
		}
		return nil
	}
	check(errors.Join(term.Log(1), save(term, 2, 1), publish(term, 2)))
	d.before = nil
	if len(unsynced) > 0 || renames != 3 {
		t.Errorf("after %d renames, not synced: %v", renames, unsynced)
	}
}

func TestOnlyTheHolderPublishesAFolderOutsideTheRun(t *testing.T) {
	dir, result := t.TempDir(), filepath.Join(t.TempDir(), "result")
	old := take(t, dir, patient(&testDisk{}))
	check(os.Mkdir(filepath.Join(dir, "partial"), 0o777))
	successor := take(t, dir, impatient())
	if wantError(t, old.Publish("partial", result), ErrDeposed); disk.Exists(result) {
		t.Error("the deposed holder published")
	}
	if check(successor.Publish("partial", result)); !disk.Exists(result) {
		t.Error("the holder did not publish")
	}
}
