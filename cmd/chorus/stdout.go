package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// printsItsResult reports whether a command would leave nothing but what it writes to stdout.
func printsItsResult(command *cobra.Command) bool {
	given := command.Flags().Changed
	return map[string]bool{
		"translate": true, "score": true, "eval": !given("plot"), "rerank": !given("tune"), "align": !given("output"), "inspect": given("pairs"),
	}[command.Name()]
}

// checkStdout refuses a closed stdout. Go's runtime opens /dev/null in its place, so no write would fail. It opens that
// for reading too, which > /dev/null does not.
func checkStdout(command *cobra.Command, _ []string) error {
	if !printsItsResult(command) {
		return nil
	}
	out, err := os.Stdout.Stat()
	if err != nil {
		return err
	}
	null, err := os.Stat(os.DevNull)
	if err != nil || !os.SameFile(out, null) {
		return nil
	}
	flags, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_GETFL, 0)
	if err == nil && flags&unix.O_ACCMODE == unix.O_RDWR {
		return errors.New("stdout is closed, so the results would be lost: send it to a file, or discard it with > /dev/null")
	}
	return err
}
