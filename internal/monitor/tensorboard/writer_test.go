package tensorboard

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"chorus/internal/model"
	"chorus/internal/run"
	"chorus/tests/fixture"
)

// outline names each event in a file: its step, after ! for a session's start.
func outline(t *testing.T, data []byte) string {
	var events []string
	for len(data) > 0 {
		length := binary.LittleEndian.Uint64(data)
		event := data[12 : 12+length]
		if binary.LittleEndian.Uint32(data[8:]) != maskedCRC(data[:8]) || binary.LittleEndian.Uint32(data[12+length:]) != maskedCRC(event) {
			t.Fatalf("event %d has a wrong checksum", len(events))
		}
		number, size := protowire.ConsumeVarint(event[10:])
		field, _, _ := protowire.ConsumeTag(event[10+size:])
		events = append(events, fmt.Sprint(map[protowire.Number]string{eventFileVersion: "v", eventSessionLog: "!"}[field], number))
		data = data[16+length:]
	}
	return strings.Join(events, " ")
}

func TestTheChecksumIsMaskedCastagnoli(t *testing.T) {
	if rotated := maskedCRC([]byte("123456789")) - 0xa282ead8; rotated>>17|rotated<<15 != 0xe3069283 {
		t.Errorf("got %#x", rotated)
	}
}

func TestReplaysPurge(t *testing.T) {
	dir := t.TempDir()
	// A negative number is a validation.
	for i, records := range [][]int64{{1, 2, -2, 3, 2, 3, 4, -3, 4}, {-3, 4}} {
		w, err := Open(dir, int64(9+i))
		fixture.Must(t, err)
		for _, number := range records {
			if number < 0 {
				w.Validated(run.ValidationRecord{Step: -number, Validation: &model.Candidate{}})
			} else {
				w.Stepped(run.TrainingRecord{Step: number})
			}
		}
		w.Validated(run.ValidationRecord{Step: 4})
		w.Close()
	}
	files, _ := filepath.Glob(filepath.Join(dir, Dir, "*"))
	for i, want := range []string{"v0 !1 1 2 2 3 !2 2 3 4 !4 3 4", "v0 !4 3 4"} {
		data, err := os.ReadFile(files[i])
		fixture.Must(t, err)
		if got := outline(t, data); got != want {
			t.Errorf("%s has %s, want %s", files[i], got, want)
		}
	}
}

func TestWhatIsNotFiniteIsLeftOut(t *testing.T) {
	var s summary
	for _, value := range []float64{math.NaN(), math.Inf(-1), 1e300, 1} {
		s.add("x", value)
	}
	if want := "\x0a\x08\x0a\x01x\x15\x00\x00\x80\x3f"; string(s) != want {
		t.Errorf("got %q, want %q", s, want)
	}
}

func TestAStalledDiskHoldsNoStep(t *testing.T) {
	disk, file := io.Pipe()
	w := newWriter(file)
	for number := range int64(100) {
		w.add(number, number, make(summary, 1<<20))
	}
	w.mu.Lock()
	if len(w.pending) > maxPending+2<<20 {
		t.Errorf("%d bytes wait", len(w.pending))
	}
	w.mu.Unlock()
	if w.Err() == nil {
		t.Error("points were dropped with no error")
	}
	fixture.Must(t, disk.Close())
	w.Close()
}
