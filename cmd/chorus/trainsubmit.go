package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"chorus/actors"
	"chorus/gpu"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
	"chorus/messages"
)

const maxNodes = 4096

func (t *training) checkClusterFlags() error {
	if t.waitNodes < 0 || t.waitNodes > maxNodes {
		return fmt.Errorf("wait-nodes is %d but must be from 0 to %d", t.waitNodes, maxNodes)
	}
	if t.cluster.file == "" && (t.waitNodes > 1 || t.detach) {
		return errors.New("--wait-nodes and --detach need --cluster FILE")
	}
	if t.cluster.file != "" && (t.flags.Changed("device") || t.flags.Changed("threads")) {
		return errors.New("with --cluster the nodes do the computing: give --device and --threads to chorus node")
	}
	return nil
}

// train submits the run, unless the cluster has it already, and follows it.
func (t *training) train(ctx context.Context, inputs []string, started time.Time) (err error) {
	dir, err := filepath.Abs(t.output)
	if err != nil {
		return err
	}
	client, nodes, disconnect, err := t.reachNodes(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disconnect()) }()

	job := &step.Job{}
	defer func() { err = errors.Join(err, job.Close()) }()
	if i := slices.IndexFunc(nodes, isServing); i >= 0 {
		err = t.attach(ctx, job, inputs, nodes, nodes[i])
	} else if err = t.submit(ctx, job, inputs, nodes, started); err == nil {
		err = client.Submit(ctx, nodes, job.ID, dir)
	}
	if err != nil {
		return err
	}
	defer t.invite(dir)()
	if t.detach {
		notice(fmt.Sprintf("the cluster has the run in %s: the same command without --detach follows it", t.output))
		return nil
	}
	return t.follow(ctx, client, job, dir)
}

// invite lets admin and console find a run of one process by its folder.
func (t *training) invite(dir string) (withdraw func()) {
	if t.own == nil {
		return func() {}
	}
	withdraw, err := t.own.Invite(dir)
	if err != nil {
		notice("the run goes on, but chorus admin and chorus console cannot reach it: " + err.Error())
	}
	return withdraw
}

// isServing looks past a node that has yet to hear of its run's end.
func isServing(node *messages.Node) bool {
	if node.Run == "" {
		return false
	}
	submission, err := run.ReadSubmission(node.RunDir)
	return err != nil || submission.ID != node.Run || submission.Ending == ""
}

// reachNodes connects to the cluster, or starts one in this process, and waits for its nodes.
func (t *training) reachNodes(ctx context.Context) (client *actors.Client, nodes []*messages.Node, disconnect func() error, err error) {
	connect := t.startClusterOfOne
	if t.cluster.file != "" {
		connect = t.cluster.connect
	}
	if client, disconnect, err = connect(ctx); err != nil {
		return nil, nil, nil, err
	}
	if nodes, err = t.awaitNodes(ctx, client); err != nil {
		return nil, nil, nil, errors.Join(err, disconnect())
	}
	return client, nodes, disconnect, nil
}

// awaitNodes waits here, where it may, so that the defaults suit all the nodes.
func (t *training) awaitNodes(ctx context.Context, client *actors.Client) ([]*messages.Node, error) {
	for seen := 0; ; time.Sleep(time.Second / 4) {
		nodes, err := client.Nodes(ctx)
		busy := slices.ContainsFunc(nodes, func(node *messages.Node) bool { return node.Run != "" })
		if err != nil || len(nodes) >= t.waitNodes || t.detach || busy {
			return nodes, err
		}
		if len(nodes) != seen {
			seen = len(nodes)
			notice(fmt.Sprintf("waiting for %d nodes: there are %d", t.waitNodes, seen))
		}
	}
}

// devices lists the nodes' devices, and takes the nodes that are still awaited
// to be like the first.
func (t *training) devices(nodes []*messages.Node) (infos []gpu.Info, _ error) {
	first := 0
	for _, node := range nodes {
		for _, device := range node.Devices {
			infos = append(infos, step.DeviceInfo(device))
		}
		if first == 0 {
			first = len(infos)
		}
	}
	if first == 0 {
		return nil, errors.New("no node of the cluster has a device: start one without --device none")
	}
	return append(infos, slices.Repeat(infos[:first], max(0, t.waitNodes-len(nodes)))...), nil
}

// submit writes the run's settings and submission, and leaves its term to the nodes.
func (t *training) submit(ctx context.Context, job *step.Job, inputs []string, nodes []*messages.Node, started time.Time) (err error) {
	if t.infos, err = t.devices(nodes); err != nil {
		return err
	}
	if t.stored == nil {
		if err := settings.CheckPrecision(t.settings.Precision, t.infos[0]); err != nil {
			return err
		}
	}
	if err := t.plan(ctx, job, inputs, t.takeTerm); err != nil {
		return err
	}
	job.ID, job.WaitNodes = rand.Text(), t.waitNodes
	if t.timeLimit > 0 {
		job.Deadline = started.Add(t.timeLimit)
	}
	if err := t.dropLastStep(job); err != nil {
		return err
	}
	if err := job.Term.WriteSettings(settings.Marshal(job.Settings, job.Data.Fingerprint)); err != nil {
		return err
	}
	if err := errors.Join(t.seed(job), t.splitByTopic(ctx, job)); err != nil {
		return err
	}
	if err := job.Term.WriteSubmission(job.Submission); err != nil {
		return err
	}
	return job.Term.Close()
}

// dropLastStep lets a new --steps or --epochs overrule the end that an operator set.
func (t *training) dropLastStep(job *step.Job) error {
	controls, err := run.ReadControls(t.output)
	if err != nil || controls.LastStep == 0 || t.stored == nil {
		return err
	}
	before, _, err := t.stored.Settings(job.Data)
	if err != nil {
		return err
	}
	if before.Steps == job.Settings.Steps && before.Epochs == job.Settings.Epochs {
		notice(fmt.Sprintf("the run ends at step %d, as chorus admin set had it: another --steps or --epochs overrules that", controls.LastStep))
		return nil
	}
	controls.LastStep = 0
	return job.Term.WriteControls(controls)
}

// attach makes sure that the run which a node serves is the one that was asked for.
func (t *training) attach(ctx context.Context, job *step.Job, inputs []string, nodes []*messages.Node, serving *messages.Node) (err error) {
	submission, err := run.ReadSubmission(t.output)
	if err != nil || submission.ID != serving.Run || t.stored == nil {
		return actors.Busy(serving)
	}
	if t.infos, err = t.devices(nodes); err != nil {
		t.infos = []gpu.Info{{Name: "no device yet"}} // what depends on one is in run.yaml
	}
	if err := t.plan(ctx, job, inputs, func(context.Context, *step.Job) error { return nil }); err != nil {
		return err
	}
	if running, _, err := t.stored.Settings(job.Data); err != nil || running != job.Settings {
		return fmt.Errorf("the run in %s is going on with other settings: end it with chorus admin stop, and then this command goes on with these", t.output)
	}
	if err := t.splitByTopic(ctx, job); err != nil {
		return err
	}
	job.Submission = submission
	notice(fmt.Sprintf("following the run in %s, which the cluster already has", t.output))
	return nil
}

func (t *training) follow(ctx context.Context, client *actors.Client, job *step.Job, dir string) error {
	view := newTrainView(job, dir)
	finished, err := t.await(ctx, client, job.ID, dir, view)
	if view.status.close(); err != nil {
		return err
	}
	return t.conclude(ctx, view.pace.LastStep(), finished)
}

// await returns how a submission ended.
func (t *training) await(ctx context.Context, client *actors.Client, id, dir string, view step.Observer) (*messages.Finished, error) {
	following, stop := ctx, (<-chan struct{})(nil)
	if t.cluster.file == "" { // the run cannot outlive this process, so a signal saves it
		following, stop = context.WithoutCancel(ctx), ctx.Done()
	}
	finished, err := client.Follow(following, id, dir, view, stop)
	if errors.Is(err, actors.ErrOrphaned) {
		return nil, stoppedError{fmt.Errorf("%w: once there are nodes again, the same command resumes it", err), exitUnfinished}
	}
	return finished, signalOr(ctx, err, "the run goes on, and the same command follows it again")
}
