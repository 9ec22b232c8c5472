// Package e2e tests the chorus program as its users run it.
package e2e

import (
	"path/filepath"
	"testing"

	"chorus/tests/fixture"
)

// chorus is the program, built once for all tests.
var chorus string

func TestMain(m *testing.M) {
	fixture.Main(m, "chorus-e2e-", func(dir string) error {
		chorus = filepath.Join(dir, "chorus")
		return nil
	}, "chorus/cmd/chorus", "chorus/recipes/demo")
}
