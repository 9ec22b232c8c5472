package monitor

import (
	"runtime/metrics"

	"github.com/prometheus/procfs"
)

// ResidentMemory is in bytes. With no /proc it is what the Go runtime holds.
func ResidentMemory() int64 {
	if self, err := procfs.Self(); err == nil {
		if stat, err := self.Stat(); err == nil {
			return int64(stat.ResidentMemory())
		}
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
