package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"chorus/tests/fixture"
)

// newWorkDir writes what every test starts with.
func newWorkDir(dir string) error {
	for name, text := range map[string]string{"small.yaml": fixture.SmallConfig, "toy.tsv": fixture.Pairs(1500, 1), "test.tsv": fixture.Pairs(60, 2)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(chorus)+string(os.PathListSeparator)+env.Getenv("PATH"))
			if runtime.GOARCH == "amd64" { // other kernels would train other toy models
				env.Setenv("CHORUS_CPU", "avx2")
			}
			return newWorkDir(env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"atleast": atLeast, "same": sameFields, "near": near},
	})
}

func field(ts *testscript.TestScript, file, key string) any {
	var report map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(file)), &report))
	if report[key] == nil {
		ts.Fatalf("%s has no %s", file, key)
	}
	return report[key]
}

func number(ts *testscript.TestScript, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	ts.Check(err)
	return value
}

// atleast FILE KEY N checks a number in a JSON report.
func atLeast(ts *testscript.TestScript, negated bool, args []string) {
	if got := number(ts, fmt.Sprint(field(ts, args[0], args[1]))); got >= number(ts, args[2]) == negated {
		ts.Fatalf("%s is %v", args[1], got)
	}
}

// same FILE FILE KEY... compares fields of two JSON reports.
func sameFields(ts *testscript.TestScript, negated bool, args []string) {
	for _, key := range args[2:] {
		if a, b := field(ts, args[0], key), field(ts, args[1], key); (a == b) == negated {
			ts.Fatalf("%s is %v and %v", key, a, b)
		}
	}
}

// near FILE FILE compares two lists of numbers.
func near(ts *testscript.TestScript, _ bool, args []string) {
	a, b := strings.Fields(ts.ReadFile(args[0])), strings.Fields(ts.ReadFile(args[1]))
	if len(a) == 0 || len(a) != len(b) {
		ts.Fatalf("%d numbers and %d", len(a), len(b))
	}
	for i := range a {
		if !(math.Abs(number(ts, a[i])-number(ts, b[i])) < 1e-4) {
			ts.Fatalf("number %d is %s and %s", i+1, a[i], b[i])
		}
	}
}
