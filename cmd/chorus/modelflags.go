package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/translator"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

// modelFlags choose what of a model is used, and on which device.
type modelFlags struct {
	device         deviceFlags
	mix, precision string
	component, top int
	to             string // the language of lines with no tag, if not the model's own
	verbatim       bool
	flags          *pflag.FlagSet
}

func (m *modelFlags) register(flags *pflag.FlagSet) {
	m.flags = flags
	m.device.register(flags)
	flags.StringVar(&m.precision, "precision", "", settings.ModelPrecisionUsage)
	flags.StringVar(&m.mix, "mix", "", "how the components are weighed: posterior or fixed (default: the model's choice)")
	flags.IntVar(&m.component, "component", 0, "use only component `Z`, counting from 0 (default: the whole mixture)")
	flags.IntVar(&m.top, "top-components", 0, "use only the `N` likeliest components for each sentence, which is faster (default: all)")
}

// registerTarget is for the commands in which one language holds for all lines.
func (m *modelFlags) registerTarget() {
	m.flags.StringVar(&m.to, "to", "", "for a model with several targets, the `LANGUAGE` of the lines that begin with no >>tag<<")
}

func (m *modelFlags) registerVerbatim() {
	m.flags.BoolVar(&m.verbatim, "verbatim", false, "give the model each source as it stands, to compare with another program that runs it")
}

// A loadedModel is a model on its device.
type loadedModel struct {
	*translator.Translator
	mix      mixture.Mix
	from, to string
	warned   *bool // of letters that it never saw
}

// Translate says so, once, if the model cannot read the text.
func (m loadedModel) Translate(ctx context.Context, lines []string, options translator.Options) ([][]translator.Translation, error) {
	if !*m.warned {
		if warning := m.Unseen(lines); warning != "" {
			*m.warned = true
			notice("chorus: " + warning)
		}
	}
	return m.Translator.Translate(ctx, lines, options)
}

// with loads the MODEL or RUN at path for the length of use.
func (m *modelFlags) with(path string, use func(loadedModel) error) (err error) {
	component := translator.AllComponents
	if m.flags.Changed("component") {
		if component = m.component; component < 0 {
			return fmt.Errorf("component is %d but components count from 0", component)
		}
	}
	useTop := m.flags.Changed("top-components")
	if useTop && component != translator.AllComponents {
		return errors.New("--component names one component for all sentences, and --top-components lets the gate choose for each: give only one of them")
	}
	devices, err := m.device.open(oneCard)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, closeDevices(devices)) }()
	kind, err := settings.ModelKind(strings.ToLower(m.precision), devices[0])
	if err != nil {
		return err
	}

	model, err := run.OpenModel(path)
	if err != nil {
		return err
	}
	defer model.Close()
	loaded := loadedModel{from: model.Vocabularies.From, to: cmp.Or(m.to, model.Vocabularies.To), warned: new(bool)}
	whole, err := translator.New(model.Mixture(), devices[0], kind, component)
	if err != nil {
		return err
	}
	defer whole.Close()
	if loaded.mix, err = mixture.ParseMix(cmp.Or(m.mix, string(whole.Mix))); err != nil {
		return err
	}
	if whole.Verbatim = m.verbatim; m.to != "" {
		if err := whole.SetTarget(m.to); err != nil {
			return fmt.Errorf("--to: %w", err)
		}
	}
	if err := readyToSearch(m.flags, path, whole, kind); err != nil {
		return err
	}
	if loaded.Translator = whole; useTop {
		if loaded.Translator, err = whole.Top(m.top); err != nil {
			return err
		}
	}
	return use(loaded)
}

// formatWeights is how --explain shows p(z|x).
func formatWeights(weights []float64) string {
	texts := make([]string, len(weights))
	for z, weight := range weights {
		texts[z] = strconv.FormatFloat(weight, 'f', 4, 64)
	}
	return strings.Join(texts, " ")
}
