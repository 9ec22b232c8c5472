package main

import (
	"fmt"

	"chorus/internal/run/settings"
)

// remedies tries what might lift the dynamic strategy clear of the topic strategy.
func remedies(s *study) (work []func(), report func() string) {
	dynamic, topic := s.paperMixture(settings.Dynamic), s.paperMixture(settings.Topic)

	// The larger batch has a shared start, since that is where dynamic falls behind.
	const larger, tinyWarmUp = 4, 300
	steps := s.updates / larger
	largeBatch := s.train("dynamic-large-batch", s.sampleData, width, steps,
		fmt.Sprintf("--strategy dynamic -k %d --shared-steps %d --batch %d --warmup %d", components, steps/2, larger*batch, tinyWarmUp/larger))

	// Fine-tuning a dynamic mixture is soft EM.
	softEM := dynamic.finetune("longer", s.sampleData, s.updates/10, "--learning-rate 0.001")

	variants := []variant{
		{"a shared start, with four times the batch and a quarter of the steps", largeBatch, "dynamic, shared start", s.sharedMixture(settings.Dynamic)},
		{"soft EM for a tenth more steps", softEM, "dynamic", dynamic},
		{"the same", softEM, "topic", topic},
	}
	for _, y := range []system{largeBatch, softEM} {
		work = append(work, y.translating(targetTest, allDev))
	}
	return work, func() string {
		return compareVariants("Remedies for the dynamic strategy", variants).String()
	}
}
