// Package distill holds the files of a sequence-level distillation (Kim and Rush
// 2016), in which a student learns from a teacher's translations. In the student's RUN:
//
//	teacher/                    the translating, which has terms and a submission as a run does
//	teacher/distillation.json   the Plan
//	teacher/model/              a copy of the teacher, until all is translated
//	teacher/partial-N/          the pairs of DATA's Nth folder so far
//	teacher/partial-N.json      how far those are synced
//	distilled, distilled-2 ...  those pairs once they are whole, as prepared data
package distill

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chorus/internal/corpus/store"
)

const (
	version  = 1
	planFile = "distillation.json"
	// outputName begins the name of every folder of translated pairs.
	outputName = "distilled"
)

// Dir is the folder of a run's translating.
func Dir(run string) string { return filepath.Join(run, "teacher") }

// A Plan is all that decides the teacher's translations, and what is to learn from them.
type Plan struct {
	Version int `json:"version"`
	// Teacher is its weights_sha256.
	Teacher       string  `json:"teacher"`
	Mix           string  `json:"mix"`
	Beam          int     `json:"beam"`
	LengthPenalty float64 `json:"length_penalty"`
	Precision     string  `json:"precision"`
	// Sentences says that each source is one sentence already.
	Sentences bool `json:"sentences,omitempty"`
	// Reverse says that the teacher reads the data's target side.
	Reverse bool    `json:"reverse"`
	Inputs  []Input `json:"data"`
	// Replicas is the student's default, fixed at the start so that a node lost meanwhile changes no weight.
	Replicas int `json:"replicas"`
	// Student has the student's settings by the names of their flags, until the run has a run.yaml.
	// Those that depend on the translations are not among them.
	Student map[string]string `json:"student"`
}

// An Input is one folder of DATA, wherever that lies now.
type Input struct {
	Fingerprint string  `json:"fingerprint"`
	Weight      float64 `json:"weight"`
}

// Inputs identifies folders of prepared data.
func Inputs(folders []store.Folder) (inputs []Input, _ error) {
	for _, folder := range folders {
		data, err := store.Open(folder.Dir)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, Input{data.Fingerprint, folder.Weight})
		if err := data.Close(); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// Exists reports whether dir is the folder of a translating.
func Exists(dir string) bool { return exists(filepath.Join(dir, planFile)) }

// CheckVacant refuses a run with no plan that has something where a distillation writes and deletes.
func CheckVacant(run string) error {
	entries, err := os.ReadDir(run)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(run, entry.Name())
		if strings.HasPrefix(entry.Name(), outputName) || (path == Dir(run) && !isUnused(path)) {
			return fmt.Errorf("%s is in the way of this distillation's own files: move it, or give -o a new folder", path)
		}
	}
	return err
}

// isUnused reports whether dir has no more than a command leaves that dies before its plan is stored.
func isUnused(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !slices.Contains([]string{"terms", "staging", planFile + ".new"}, entry.Name())
	})
}

// ReadPlan reads the plan in dir.
func ReadPlan(dir string) (p Plan, err error) {
	path := filepath.Join(dir, planFile)
	// A newer version may give a field another type, so the version counts even when decoding fails.
	if err = readJSON(path, &p); p.Version > version {
		err = fmt.Errorf("%s has format version %d, but this Chorus reads up to %d: use a newer Chorus", path, p.Version, version)
	}
	return p, err
}

// Write stores the plan in dir.
func (p Plan) Write(dir string) error {
	p.Version = version
	return writeJSON(filepath.Join(dir, planFile), p)
}

// Outputs are the folders that the student of dir learns from.
func (p Plan) Outputs(dir string) (folders []store.Folder) {
	for i, input := range p.Inputs {
		name := outputName
		if i > 0 {
			name = fmt.Sprintf("%s-%d", name, i+1)
		}
		folders = append(folders, store.Folder{Dir: filepath.Join(filepath.Dir(dir), name), Weight: input.Weight})
	}
	return folders
}

// Finished reports whether all is translated.
func (p Plan) Finished(dir string) bool {
	return !slices.ContainsFunc(p.Outputs(dir), func(folder store.Folder) bool { return !exists(folder.Dir) })
}

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w; restore it from a copy, or give -o a new folder", path, err)
	}
	return nil
}

// writeJSON replaces a file all at once.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(append(text, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
