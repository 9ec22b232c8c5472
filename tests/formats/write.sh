#!/usr/bin/env bash
# Has a released program write one of everything that it stores, and record what it says of them:
#
#   write.sh PROGRAM testdata/NAME
#
# A fixture is never written again. A new format version gets a new folder.
set -euo pipefail
chorus=$(realpath "$1") text=$(realpath "$(dirname "$0")/testdata/text")
mkdir "$2"
cd "$2"
cp "$text"/* .

"$chorus" prepare toy.tsv -o data --dev-pairs 20
"$chorus" train data -o run --config small.yaml --strategy topic -k 2 --steps 1000000 --patience 0 &
training=$!
step_of() { "$chorus" "$@" --json | sed -n 's/^  "step": \([0-9]*\).*/\1/p'; }
# The pause lets the end be set ahead of the run, however fast that is.
until "$chorus" admin pause --cluster run 2>/dev/null; do kill -0 "$training"; done
until "$chorus" admin set --cluster run --steps $(($(step_of admin status --cluster run) + 150)); do kill -0 "$training"; done
"$chorus" admin resume --cluster run
wait "$training"
"$chorus" translate run --nbest 4 <test.zh >test.nbest
"$chorus" rerank test.zh --model run --weights weights.json --tune test.en <test.nbest >reranked.en
"$chorus" backtranslate run test.zh -o back.tsv

for stored in data run run/model; do "$chorus" inspect "$stored" --json >"inspect-${stored##*/}.json"; done
"$chorus" translate run <test.zh >translated.en
paste test.zh test.en | "$chorus" score run --explain >scores.txt
later=$(($(step_of inspect run) + 5))
cp -R run resumed
"$chorus" train data -o resumed --steps "$later"
paste test.zh test.en | "$chorus" score "resumed/checkpoints/step-$later" --explain >resumed-scores.txt
rm -r resumed

# What names this machine goes, and what has no format version.
sed -i "s|$PWD|/fixture|g" run/submission.json inspect-*.json
sed -i 's|"host":"[^"]*"|"host":"fixture"|' run/terms/*
rm -r run/tensorboard run/events.jsonl
for file in "$text"/*; do rm "${file##*/}"; done
