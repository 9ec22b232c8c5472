package step

import (
	"fmt"
	"path/filepath"
	"time"

	"chorus/internal/distill"
	"chorus/internal/nmt/translator"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/messages"
)

const (
	// teachingBatch is fixed, so that no sentence's company depends on the workers or on a restart.
	teachingBatch = 512
	// batchesPerWorker bounds the translations that wait for an earlier batch's.
	batchesPerWorker = 4
	teachingSaves    = 5 * time.Second
)

// A Teaching is a job that takes no step: the workers translate its data with a
// model that the coordinator lends them. It has no shards.
type Teaching struct {
	distill.Plan
	teacher   *run.Model
	segmenter *translator.Segmenter
	out       *distill.Writer
	// first is how many pairs were written when this node took the job.
	first int64
	saved time.Time
	// translators are the workers whose translations were taken.
	translators map[string]bool

	// Of the term: the teacher's loans, and the batches that are not written, in order.
	weights []*messages.Vector
	batches []*teachingResult
	ahead   int64
}

type teachingResult struct {
	lines        []translator.Line
	translations [][]int32 // of all their sources
	done         bool
}

// openTeaching gives the job the settings of a run of the teacher's shape, which size the workers.
func (j *Job) openTeaching() (err error) {
	dir, t := j.Term.Dir(), &Teaching{saved: j.Now(), translators: map[string]bool{}}
	if t.Plan, err = distill.ReadPlan(dir); err != nil {
		return err
	}
	if t.teacher, err = run.OpenModel(filepath.Join(dir, run.ModelDir)); err != nil {
		return err
	}
	j.Teaching, j.Model = t, t.teacher.Transformer
	j.Data.Orient(t.Reverse)
	j.Settings = settings.Settings{
		Shape: t.teacher.Shape, Components: t.teacher.Components, Strategy: t.teacher.Strategy,
		Batch: 1, Replicas: 1, MicroBatchTokens: 1, Precision: t.Precision, Wire: settings.FP32,
	}
	t.segmenter = translator.NewSegmenter(t.teacher.Vocabularies, t.teacher.LongestSource)
	t.segmenter.Presplit = t.Sentences
	t.out, err = distill.OpenWriter(dir, t.Plan, j.Folders, t.segmenter.TagStored)
	t.first = t.out.Written()
	return err
}

func (t *Teaching) close() error {
	t.teacher.Close()
	return t.out.Close()
}

// restoreTeaching forgets the last term's batches. What is written stays.
func (c *coordinator) restoreTeaching() error {
	t := c.job.Teaching
	if t.batches, t.ahead = nil, 0; t.out.Written() > 0 {
		c.note(run.EventRecovery, fmt.Sprintf("resuming after %d sentences", t.out.Written()))
	}
	return c.begin()
}

func (c *coordinator) lendTeacher() error {
	t := c.job.Teaching
	t.weights = nil
	for z := range t.teacher.Components {
		values, err := t.teacher.Read(z, run.Weights)
		if err != nil {
			return err
		}
		t.weights = append(t.weights, c.lend(values))
	}
	c.phase = whole
	return c.next()
}

// teach is next, for a teaching.
func (c *coordinator) teach() error {
	t := c.job.Teaching
	switch late := !c.job.Deadline.IsZero() && !c.job.Now().Before(c.job.Deadline); {
	case t.out.Left() == 0:
		c.note(run.EventNotice, fmt.Sprintf("translated %d sentences; workers that took part: %d", t.out.Written()-t.first, len(t.translators)))
		c.end(messages.Finished_REASON_COMPLETE)
		return nil
	case c.stopping:
		c.end(messages.Finished_REASON_STOPPED)
	case c.mustLeave():
		c.end(messages.Finished_REASON_HANDED_OVER)
	case late && t.out.Written() > t.first:
		c.end(messages.Finished_REASON_OUT_OF_TIME)
	case len(c.leaving())+len(c.roster.joined()) > 0:
		return c.rearrange()
	default:
		if err := c.submitBatches(); err != nil || c.since(t.saved) < teachingSaves {
			return err
		}
	}
	if err := c.job.Term.Check(); err != nil {
		return err
	}
	t.saved = c.job.Now()
	return t.out.Save()
}

func (c *coordinator) submitBatches() error {
	t := c.job.Teaching
	for len(t.batches) < batchesPerWorker*len(c.workers) && t.ahead < t.out.Left() {
		batch := &teachingResult{}
		var pairs []*messages.Pair
		for i := range min(teachingBatch, t.out.Left()-t.ahead) {
			source, err := t.out.Source(t.ahead + i)
			if err != nil {
				return err
			}
			line, segments, err := t.segmenter.CutStored(source)
			if err != nil {
				return err
			}
			batch.lines = append(batch.lines, line)
			for _, segment := range segments {
				pairs = append(pairs, &messages.Pair{Source: segment})
			}
		}
		for i, logPrior := range logPriors(t.teacher.Gate, t.teacher.Components, pairs) {
			pairs[i].LogPriors = logPrior
		}
		t.batches, t.ahead = append(t.batches, batch), t.ahead+int64(len(batch.lines))
		message := &messages.Task{
			Kind: messages.Task_KIND_DECODE, Weights: t.weights, Pairs: pairs, Mix: t.Mix, Beam: int32(t.Beam), LengthPenalty: t.LengthPenalty,
		}
		c.submit(message, 0, func(result *messages.TaskResult, worker *workerSlot, release func()) error {
			release()
			for _, translation := range result.Translations {
				batch.translations = append(batch.translations, translation.Target)
			}
			batch.done, t.translators[worker.address] = true, true
			if err := c.job.Term.Check(); err != nil { // a successor writes the same files
				return err
			}
			return c.writeBatches()
		})
	}
	return nil
}

// writeBatches writes those that have no gap before them.
func (c *coordinator) writeBatches() error {
	t := c.job.Teaching
	for len(t.batches) > 0 && t.batches[0].done {
		translations := t.batches[0].translations
		for _, line := range t.batches[0].lines {
			if err := t.out.Add(t.segmenter.JoinStored(line, translations[:len(line.Sources)])); err != nil {
				return err
			}
			translations = translations[len(line.Sources):]
			t.ahead--
		}
		t.batches = t.batches[1:]
	}
	c.job.faults.reached(t.out.Written())
	c.job.Translated(t.out.Written())
	return c.next()
}
