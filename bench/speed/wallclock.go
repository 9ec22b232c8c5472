package speed

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"

	"chorus/internal/monitor/tensorboard"
)

// wallSeconds is the time from the end of one step of a finished run to the end of another. The
// seconds in metrics.jsonl leave out what lies between steps, but TensorBoard's events are dated.
func wallSeconds(runDir string, from, to int) (float64, error) {
	files, err := filepath.Glob(filepath.Join(runDir, tensorboard.Dir, "events.*"))
	if err != nil || len(files) != 1 {
		return 0, fmt.Errorf("%s has %d event files, and not one", runDir, len(files))
	}
	records, err := os.ReadFile(files[0])
	if err != nil {
		return 0, err
	}
	// A record is its length, a checksum, an Event and a checksum. The Event opens with its time and step.
	const header, footer, timeBytes = 12, 4, 9
	ends := map[int]float64{}
	for len(records) > 0 {
		size := header + int(binary.LittleEndian.Uint64(records)) + footer
		event := records[header : size-footer]
		step, _ := protowire.ConsumeVarint(event[timeBytes+1:])
		if _, seen := ends[int(step)]; !seen { // a later one is the step's validation
			ends[int(step)] = math.Float64frombits(binary.LittleEndian.Uint64(event[1:]))
		}
		records = records[size:]
	}
	if ends[from] == 0 || ends[to] <= ends[from] {
		return 0, fmt.Errorf("%s does not date steps %d and %d", files[0], from, to)
	}
	return ends[to] - ends[from], nil
}
