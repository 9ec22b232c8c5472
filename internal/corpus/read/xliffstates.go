package read

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// machineOrigin matches mt-suggestion, leveraged-mt, nmt and the like.
var machineOrigin = regexp.MustCompile(`(?i)\b(n?mt|machine)\b`)

// unconfirmed names the kind of a translation that nobody has confirmed.
func unconfirmed(origin string, inexact bool) string {
	switch {
	case machineOrigin.MatchString(origin):
		return MachineOutput
	case inexact:
		return Fuzzy
	}
	return Draft
}

func isInexact(percent string) bool {
	match, _ := strconv.Atoi(percent)
	return match > 0 && match < 100
}

// standardReason goes by the state and the state-qualifier of XLIFF 1.2, or the state and the subState of XLIFF 2.
// Many tools write no state at all, and tools call machine output translated as soon as they insert it.
func standardReason(state, qualifier string, approved bool) string {
	origin := state + " " + qualifier // a tool's own state may name it, as x-machine-translated does
	inexact := strings.Contains(qualifier, "fuzzy") || qualifier == "tm-suggestion"
	switch {
	case strings.Contains(state+qualifier, "rejected"):
		return RejectedByReviewer
	case approved, state == "final", state == "signed-off", state == "reviewed":
		return ""
	case strings.HasPrefix(state, "needs-"), state == "initial", machineOrigin.MatchString(origin), inexact && state != "translated":
		return unconfirmed(origin, inexact)
	}
	return ""
}

func tradosReason(seg xml.StartElement) string {
	switch level := attribute(seg, "conf"); {
	case level == "Translated", strings.HasPrefix(level, "Approved"):
		return ""
	case strings.HasPrefix(level, "Rejected"):
		return RejectedByReviewer
	}
	return unconfirmed(attribute(seg, "origin"), isInexact(attribute(seg, "percent")))
}

func memoQReason(status, percent string) string {
	switch status {
	case "Rejected":
		return RejectedByReviewer
	case "MachineTranslated":
		return MachineOutput
	case "PreTranslated", "AssembledFromFragments":
		return unconfirmed("", isInexact(percent))
	case "NotStarted", "PartiallyEdited", "Edited", "AutoJoined", "AutoSplit":
		return Draft
	}
	return ""
}

func hasAttributeOf(element xml.StartElement, namespace string) bool {
	return slices.ContainsFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Space == namespace })
}
