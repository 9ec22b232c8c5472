// Package marian has moved to internal/model/marian.
package marian

import "chorus/internal/model/marian"

// ReadTokenizer has moved.
var ReadTokenizer = marian.ReadTokenizer
