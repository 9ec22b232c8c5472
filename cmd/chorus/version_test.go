package main

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionSaysHowItWasBuilt(t *testing.T) {
	for want, settings := range map[string][]debug.BuildSetting{
		"commit    unknown":             nil,
		"commit    abc\n":               {{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "false"}},
		"commit    abc, with changes\n": {{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}},
		"cuda      yes\n":               {{Key: "-tags", Value: "netgo,cuda"}},
		"cuda      no\n":                {{Key: "-tags", Value: "nocuda"}},
	} {
		if got := newVersionReport(&debug.BuildInfo{Settings: settings}).String(); !strings.Contains(got, want) {
			t.Errorf("%v lacks %q:\n%s", settings, want, got)
		}
	}
}
