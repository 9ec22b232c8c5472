package model

// EnclosingRun is set by package run.
var EnclosingRun func(string) string

// Enclosing is run.Enclosing.
func (m *Model) Enclosing() string { return EnclosingRun(m.Dir) }
