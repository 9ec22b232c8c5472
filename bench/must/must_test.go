package must

import (
	"errors"
	"io"
	"testing"
)

func TestAnErrorEndsTheWorkAfterItsCleanUp(t *testing.T) {
	var cleaned, wentOn bool
	err := Catch(func() {
		defer func() { cleaned = true }()
		Get(0, io.EOF)
		wentOn = true
	})
	if !errors.Is(err, io.EOF) || !cleaned || wentOn {
		t.Errorf("got %v; cleaned up: %t; went on: %t", err, cleaned, wentOn)
	}
}

func TestABugIsNotCaught(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("got %v", cause)
		}
	}()
	_ = Catch(func() { panic("bug") })
}
