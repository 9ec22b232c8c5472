// Package portrait is now summary.
package portrait

import "chorus/internal/summary"

// OfRun is summary.OfRun.
var OfRun = summary.OfRun
