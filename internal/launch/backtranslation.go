package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"chorus/internal/generate"
	"chorus/internal/nmt/translator"
	"chorus/internal/resumable"
	"chorus/internal/run"
)

// checkedSentences is how many of the first sentences must seem to be in the model's language.
const checkedSentences = 512

// A Backtranslation is one request to make pairs of monolingual text.
type Backtranslation struct {
	Target
	Plan generate.Backtranslation
	Text MonolingualText
	// Segmenter is the model's.
	Segmenter *translator.Segmenter
	// Sentences counts them, once they have been read.
	Sentences int64
}

// Follow waits for the end of a job that translates so many sentences, or an unknown number for 0.
type Follow func(session *Session, sentences int64) error

// Run makes the output or goes on with it. It reports whether that was finished already.
func (b *Backtranslation) Run(ctx context.Context, follow Follow) (wasFinished bool, err error) {
	dir := generate.BacktranslationDir(b.Plan.Output)
	session, err := b.Open(ctx, dir)
	if err != nil {
		return false, err
	}
	own := false // whether the job's folder is this command's to remove
	defer func() {
		err = errors.Join(err, session.Close())
		if submission, _ := run.ReadSubmission(dir); own && (b.ClusterFile == "" || !session.Serving() || submission.Ending != "") {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	if session.Serving() {
		if running, err := generate.ReadBacktranslation(dir); err != nil || !maps.Equal(running.Settings, b.Plan.Settings) {
			return false, cmp.Or(err, fmt.Errorf("the cluster is making %s with other settings: end that with chorus admin stop", b.Plan.Output))
		}
		b.Notice(fmt.Sprintf("following the translating for %s, which the cluster already has", b.Plan.Output))
		own = true
		return false, follow(session, 0)
	}

	if err := run.KeepPrivate(dir, b.Plan.Inputs...); err != nil {
		return false, err
	}
	term, err := run.TakeTerm(ctx, dir)
	if errors.Is(err, run.ErrInUse) {
		return false, fmt.Errorf("%s is in use: another command is writing it", b.Plan.Output)
	} else if err != nil {
		return false, fmt.Errorf("cannot write beside %s: %w", b.Plan.Output, err)
	}
	own = true
	if wasFinished, err = b.write(ctx, term); wasFinished || err != nil {
		return wasFinished, errors.Join(err, term.Close())
	}
	if err := session.Submit(ctx, term, nil); err != nil {
		return false, err
	}
	return false, follow(session, b.Sentences)
}

// write gives the job its files. It reads all the text, so a fault near the end shows before hours of translating.
func (b *Backtranslation) write(ctx context.Context, term *run.Term) (finished bool, err error) {
	out, err := resumable.Open(ctx, b.Plan.Output, b.Plan.Settings, b.Plan.Inputs...)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	plan := b.Plan
	for _, path := range []*string{&plan.Output, &plan.Model.Path, &plan.Model.LM} { // the nodes have other working folders
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return false, err
			}
		}
	}

	var first []string
	checkFirst := func() error {
		if warning := b.Segmenter.Unseen(first); warning != "" {
			b.Notice("chorus: " + warning)
		}
		if out.Written() > 0 { // it passed then
			return nil
		}
		return b.Text.checkLanguage(first, plan.From, plan.To)
	}
	err = plan.Write(term, func(store func(string) error) error {
		err := b.Text.each(ctx, plan.From, plan.To, b.Notice, func(sentence string) (err error) {
			if b.Sentences++; len(b.Segmenter.Tags()) > 0 {
				if _, err := b.Segmenter.Cut(sentence); err != nil {
					return fmt.Errorf("line %d: %w", b.Sentences, err)
				}
			}
			if len(first) < checkedSentences {
				if first = append(first, sentence); len(first) == checkedSentences {
					err = checkFirst()
				}
			}
			_, skipErr := out.Skip(sentence)
			return cmp.Or(skipErr, err, store(sentence))
		})
		// Ctrl-C also ends the program that fills a pipe, so these may not be all the sentences.
		if err = cmp.Or(err, ctx.Err()); err == nil && len(first) < checkedSentences {
			err = checkFirst()
		}
		return err
	})
	if err == nil && (out.Finished() || b.Sentences < out.Written()) {
		return true, out.Finish() // which refuses a text that has lost its end
	}
	return false, err
}
