#!/usr/bin/env bash
# Has a released program leave two runs with --topic-steps, one within those steps and one past them, and record where
# the second leads:
#
#   write-topic-steps.sh PROGRAM testdata/NAME
set -euo pipefail
chorus=$(realpath "$1") text=$(realpath "$(dirname "$0")/testdata/text")
mkdir "$2/topic-steps"
cd "$2/topic-steps"
cp "$text/toy.tsv" .

"$chorus" prepare toy.tsv -o data
train() { "$chorus" train data -o "$1" --config "$text/small.yaml" -k 2 --shared-steps 2 --topic-steps 4 --validate-every 5 --steps "$2"; }
train within 4
train past 7
cp -R past resumed
train resumed 20
paste "$text/test.zh" "$text/test.en" | "$chorus" score resumed/checkpoints/step-20 --explain >resumed-scores.txt

rm -rf resumed toy.tsv data/inputs.stamp {within,past}/{tensorboard,events.jsonl,model,checkpoints/step-0}
sed -i "s|$PWD|/fixture|g" {within,past}/submission.json
sed -i 's|"host":"[^"]*"|"host":"fixture"|' {within,past}/terms/*
