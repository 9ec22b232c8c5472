package main

import (
	"context"
	"errors"
	"fmt"

	"chorus/internal/launch"
	"chorus/internal/run"
	"chorus/messages"
)

const translatingResumes = "the translations so far are saved, and the same command resumes"

// followTranslating shows on stderr how far a job that translates a corpus is, until it ends.
func followTranslating(ctx context.Context) launch.Follow {
	return func(session *launch.Session, sentences int64) error {
		view := translatingView{newStatusLine(sentences), sentences}
		defer view.close()
		reason, err := follow(ctx, session, view, translatingResumes)
		if reason == messages.Finished_REASON_OUT_OF_TIME {
			return stoppedError{errors.New("time is up: " + translatingResumes), exitUnfinished}
		}
		return err
	}
}

type translatingView struct {
	*statusLine
	total int64
}

func (v translatingView) Translated(sentences int64) {
	v.show(sentences, fmt.Sprintf("translated %d of %d sentences", sentences, v.total))
}

func (v translatingView) Notice(text string)           { v.print(text) }
func (translatingView) Stepped(run.TrainingRecord)     {}
func (translatingView) Validated(run.ValidationRecord) {}
