package messages

import "strings"

const reasonPrefix = "REASON_"

// Ending is the reason as a status and submission.json spell it, such as "complete".
func (f *Finished) Ending() string {
	return strings.ToLower(strings.TrimPrefix(f.Reason.String(), reasonPrefix))
}

// ParseEnding undoes Ending.
func ParseEnding(ending string) Finished_Reason {
	return Finished_Reason(Finished_Reason_value[reasonPrefix+strings.ToUpper(ending)])
}
