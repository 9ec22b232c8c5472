package generate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/run"
)

// These are the files of a sequence-level distillation (Kim and Rush
// 2016), in which a student learns from a teacher's translations. In the student's RUN:
//
//	teacher/                    the translating, which has terms and a submission as a run does
//	teacher/distillation.json   the Distillation
//	teacher/model/              a copy of the teacher, until all is translated
//	teacher/partial-N/          the pairs of DATA's Nth folder so far
//	teacher/partial-N.json      how far those are synced
//	distilled, distilled-2 ...  those pairs once they are whole, as prepared data
const (
	version  = 1
	planFile = run.DistillationFile
	// outputName begins the name of every folder of translated pairs.
	outputName = "distilled"
)

// TeacherDir is the folder of a run's translating.
func TeacherDir(runDir string) string { return filepath.Join(runDir, run.TeacherDir) }

// A Distillation is all that decides the teacher's translations, and what is to learn from them.
type Distillation struct {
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

// IsTeacherDir reports whether dir is the folder of a translating.
func IsTeacherDir(dir string) bool { return disk.Exists(filepath.Join(dir, planFile)) }

// CheckVacant refuses a run with no plan that has something where a distillation writes and deletes.
func CheckVacant(run string) error {
	entries, err := os.ReadDir(run)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(run, entry.Name())
		if strings.HasPrefix(entry.Name(), outputName) || (path == TeacherDir(run) && !isUnused(path)) {
			return fmt.Errorf("%s is in the way of this distillation's own files: move it, or give -o a new folder", path)
		}
	}
	return err
}

// isUnused reports whether dir has no more than a command leaves that dies before its plan is stored.
func isUnused(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !strings.HasPrefix(entry.Name(), disk.ScratchPrefix) && !slices.Contains([]string{"terms", "staging", planFile + ".new"}, entry.Name())
	})
}

// ReadDistillation reads the plan in dir.
func ReadDistillation(dir string) (p Distillation, err error) {
	err = readJSON(filepath.Join(dir, planFile), &p)
	return p, err
}

// Write stores the plan in dir.
func (p Distillation) Write(dir string) error {
	p.Version = version
	return disk.WriteFile(filepath.Join(dir, planFile), 0, disk.JSON(p))
}

// Outputs are the folders that the student of dir learns from.
func (p Distillation) Outputs(dir string) (folders []store.Folder) {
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
func (p Distillation) Finished(dir string) bool {
	return !slices.ContainsFunc(p.Outputs(dir), func(folder store.Folder) bool { return !disk.Exists(folder.Dir) })
}

func readJSON(path string, value any) error {
	err := disk.ReadJSON(path, version, value)
	if errors.Is(err, disk.ErrDamaged) {
		return fmt.Errorf("%w; restore it from a copy, or give -o a new folder", err)
	}
	return err
}
