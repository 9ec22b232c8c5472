package speed

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"

	"chorus/bench/must"
	"chorus/internal/monitor/tensorboard"
)

// wallSeconds is the time from the end of one step of a finished run to the end of another. The
// seconds in metrics.jsonl leave out what lies between steps, but TensorBoard's events are dated.
func wallSeconds(runDir string, from, to int) float64 {
	files := must.Get(filepath.Glob(filepath.Join(runDir, tensorboard.Dir, "events.*")))
	if len(files) != 1 {
		must.Failf("%s has %d event files, and not one", runDir, len(files))
	}
	records := must.Get(os.ReadFile(files[0]))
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
		must.Failf("%s does not date steps %d and %d", files[0], from, to)
	}
	return ends[to] - ends[from]
}
