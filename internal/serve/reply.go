package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// A refusal is an error with its HTTP status.
type refusal struct {
	error
	status int
}

func refusalf(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func invalidf(format string, args ...any) error {
	return refusalf(http.StatusBadRequest, "Invalid request: "+format, args...)
}

func tooLargef(format string, args ...any) error {
	return refusalf(http.StatusRequestEntityTooLarge, format, args...)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if refused, ok := errors.AsType[refusal](err); ok {
		status = refused.status
	}
	reply(w, status, map[string]string{"error": err.Error()})
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
