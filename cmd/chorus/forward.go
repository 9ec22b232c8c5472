package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chorus/actors"
	"chorus/cluster"
	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/launch"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
	"chorus/messages"
)

var deviceNames, liesIn = launch.DeviceNames, launch.LiesIn

// A training gives distill a trainCommand under its former names.
type training struct {
	*trainCommand
	flags        *pflag.FlagSet
	settings     *settings.Draft
	data         forwardData
	own          *cluster.Node
	output       string
	waitNodes    int
	detach       bool
	folders      []store.Folder
	files        *launch.Files
	pretrained   *run.Model
	distillation *distillation
	stored       *settings.Stored
	infos        []gpu.Info
}

type forwardData struct {
	options *launch.Text
	of      *launch.Training
}

func (d forwardData) prepare(ctx context.Context, _ []string, _ uint64, _ string) (store.Manifest, error) {
	return store.Manifest{}, d.of.PrepareFiles(ctx)
}

func newTraining(command *cobra.Command) *training {
	c := addTrainFlags(command)
	return &training{trainCommand: c, flags: c.flags, settings: c.Settings, data: forwardData{&c.Text, &c.Training}}
}

func (t *training) execute(command *cobra.Command, inputs []string) error {
	started := time.Now()
	t.AdoptTeacher = func() error {
		t.output, t.waitNodes, t.detach, t.folders, t.files, t.stored = t.Output, t.WaitNodes, t.Detach, t.Folders, t.Files, t.Stored
		return t.distillation.adoptTeacher()
	}
	t.makePairs = func(ctx context.Context) error {
		err := t.distillation.makePairs(ctx, t.Files.Paths(), started)
		t.Folders, t.WaitNodes = t.folders, t.waitNodes
		return err
	}
	return t.trainCommand.execute(command, inputs)
}

func (t *training) resolve(job *step.Job, folders []store.Folder) ([]string, error) {
	trial := launch.Training{Settings: t.settings, Text: *t.data.options, Folders: folders, Files: t.files, Devices: t.infos, Pretrained: t.pretrained}
	return trial.Resolve(job)
}

func (t *training) checkOutside(model string) error                   { return t.CheckOutside(model) }
func (t *training) prepareFor(model *run.Model)                       { t.PrepareFor(model) }
func (t *training) takeTerm(ctx context.Context, job *step.Job) error { return t.TakeTerm(ctx, job) }
func checkFiles([]string) error                                       { return nil } // Training.CheckFiles has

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
