package harness

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"chorus/bench/must"
	"chorus/tests/fixture"
)

func TestQuantilesInterpolate(t *testing.T) {
	for share, want := range map[float64]float64{0: 1, 0.5: 3, 0.75: 5, 1: 8} {
		if got := Quantile([]float64{8, 2, 1, 4}, share); got != want {
			t.Errorf("quantile %g is %g, want %g", share, got, want)
		}
	}
}

func TestRecordsLeaveOutAnUnfinishedLine(t *testing.T) {
	b := Bench{Dir: t.TempDir()}
	fixture.Must(t, os.WriteFile(b.Path("metrics.jsonl"), []byte(`{"step":1,"components":[{}]}
{"step":1,"validation":{"perplexity":7}}
{"step":2,"components":[{}]}
{"step":2,"validation":null}
{"step":3,"comp`), 0o600))
	steps, validations := Records(b.Dir)
	if len(steps) != 2 || steps[1].Step != 2 || len(validations) != 1 || validations[0].Validation.Perplexity != 7 {
		t.Errorf("got %+v, %+v", steps, validations)
	}
}

func TestAFailureShowsTheErrorOutput(t *testing.T) {
	b := Bench{Context: t.Context(), Chorus: "sh", Dir: t.TempDir()}
	script := []string{"-c", "echo $((6*7)) >&2; exit 3"}
	p := b.Start(b.Command(script...))
	ran := must.Catch(func() { b.Run(script...) })
	awaited := must.Catch(func() { p.Await("nothing", time.Millisecond, func() bool { return false }) })
	for i, err := range []error{ran, awaited, p.Wait()} {
		if err == nil || !strings.Contains(err.Error(), "\n42") {
			t.Errorf("way %d gives %v", i, err)
		}
	}
}

func TestAFailedPartDoesNotStopTheNext(t *testing.T) {
	var tried []string
	b := Bench{Context: t.Context()}
	err := b.MeasureParts([]string{"a", "b"}, func(name string) {
		tried = append(tried, name)
		must.Do(map[string]error{"a": errors.New("broken")}[name])
	})
	if err == nil || !slices.Equal(tried, []string{"a", "b"}) {
		t.Errorf("tried %v, and got %v", tried, err)
	}
}
