#!/usr/bin/env bash
# Has a released program begin a fine-tuning of the model in a fixture of write-student.sh, and record where it leads:
#
#   write-tuned.sh PROGRAM testdata/FIXTURE testdata/NAME
set -euo pipefail
chorus=$(realpath "$1") base=$(realpath "$2") text=$(realpath "$(dirname "$0")/testdata/text")
mkdir "$3"
cd "$3"
cp "$text/toy.tsv" .

"$chorus" finetune "$base/imported" toy.tsv -o tuned --steps 3 --average 1 --validate-every 20
cp -R tuned resumed
"$chorus" finetune "$base/imported" toy.tsv -o resumed --steps 20
paste "$text/test.zh" "$text/test.en" | "$chorus" score resumed/checkpoints/step-20 --explain >tuned-scores.txt

rm -r resumed toy.tsv tuned/{tensorboard,events.jsonl,model,checkpoints/step-0,data/inputs.stamp}
sed -i "s|$PWD|/fixture|g" tuned/submission.json
sed -i 's|"host":"[^"]*"|"host":"fixture"|' tuned/terms/*
