package train

import (
	"fmt"

	"chorus/internal/model"
	"chorus/internal/sched"
	"chorus/messages"
)

func (j *Job) do(ops ...sched.Op) { j.work.Ops = append(j.work.Ops, ops...) }

func (j *Job) note(kind, format string, arguments ...any) {
	j.do(sched.Note{Kind: kind, Text: fmt.Sprintf(format, arguments...)})
}

// call sends a message, and has the next phase wait for its answer.
func (j *Job) call(to string, message *messages.Envelope) *sched.Call {
	c := &sched.Call{To: to, Step: j.progress.Step, Message: message}
	j.work.Calls, j.work.Await = append(j.work.Calls, c), append(j.work.Await, c)
	return c
}

// spread cuts a task's pairs into so many nearly equal parts, each a task that the next phase waits for.
// The results are in j.tasks, in the same order.
func (j *Job) spread(whole *messages.Task, parts int) {
	for part := range parts {
		from, to := part*len(whole.Pairs)/parts, (part+1)*len(whole.Pairs)/parts
		t := &sched.Task{Home: sched.AnyWorker, Replica: part, Task: &messages.Task{
			Kind: whole.Kind, Component: whole.Component, Weights: whole.Weights, Mix: whole.Mix, Pairs: whole.Pairs[from:to],
		}}
		if whole.Kind == messages.Task_KIND_GRADIENT {
			t.PairWeights, t.FirstPair = whole.PairWeights[from:to], int32(from)
		}
		if whole.Kind == messages.Task_KIND_GRADIENT || whole.Kind == messages.Task_KIND_SCORE { // the others need every component
			t.Home = j.placement.Home(int(whole.Component), part, len(j.progress.Updates))
		}
		for _, pair := range t.Pairs {
			t.Size += len(pair.Source) + len(pair.Target) + 2
		}
		j.work.Tasks, j.work.Await = append(j.work.Tasks, t), append(j.work.Await, t)
	}
}

// score asks for log p(y|x,z) of every pair by every component.
func (j *Job) score(pairs []*messages.Pair, weights []*messages.Vector) {
	for z := range weights {
		j.spread(&messages.Task{Kind: messages.Task_KIND_SCORE, Component: int32(z), Weights: weights[z : z+1], Pairs: pairs}, min(j.Settings.Replicas, len(pairs)))
	}
}

// scores returns what score has asked for, as [pairs, components].
func (j *Job) scores(pairs int) []float32 {
	k := len(j.progress.Updates)
	scores, counts := make([]float32, pairs*k), make([]int, k)
	for _, t := range j.tasks {
		for _, logProb := range t.Result.LogProbs {
			scores[counts[t.Component]*k+int(t.Component)] = logProb
			counts[t.Component]++
		}
	}
	return scores
}

// translations returns those of all the phase's tasks, in order.
func (j *Job) translations() (all []*messages.Pair) {
	for _, t := range j.tasks {
		all = append(all, t.Result.Translations...)
	}
	return all
}

// currentWeights describes the weights of every learner.
func (j *Job) currentWeights() []*messages.Vector {
	weights := make([]*messages.Vector, len(j.progress.Updates))
	for z := range weights {
		weights[z] = j.placement.Vector(z, model.Weights, j.progress.Step)
	}
	return weights
}
