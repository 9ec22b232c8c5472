#!/usr/bin/env bash
# Packs the folder that run.sh needs. make gpu-check runs this, with cgo's flags set.
#
#   pack.sh FOLDER TRAINING_PAIRS TEST_PAIRS LONG_PAIRS BENCHMARK_PAIRS...
set -euo pipefail

limit=40000000
folder=$1 training=$2 test=$3 long=$4
shift 4

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
packed=$work/packed
mkdir -p "$work/programs" "$packed/benchmark"

add() { gzip -dcf <"$1" | gzip -n >"$packed/$2.tsv.gz"; }
add "$training" train
add "$test" test
add "$long" long
count=0
for pairs; do
  add "$pairs" "benchmark/$((++count))"
done

stripped=(-trimpath -ldflags '-s -w')
go build -tags cuda,cupti "${stripped[@]}" -o "$work/programs/chorus-cuda" ./cmd/chorus
go test -c -tags cuda "${stripped[@]}" -o "$work/programs/cuda.test" ./gpu/cuda
CGO_ENABLED=0 go build -tags speedonly "${stripped[@]}" -o "$work/programs/bench" ./bench
cp -R gpu/cuda/testdata "$work/programs"
XZ_OPT=-2 tar -cJf "$packed/programs.tar.xz" -C "$work/programs" .
cp tests/gpucheck/run.sh "$packed"

size=$(du -sb "$packed" | cut -f1)
if ((size >= limit)); then
  echo "the folder would hold $size bytes, and must stay under $limit: give smaller files of pairs" >&2
  exit 1
fi
# Logs of an earlier check stay.
rm -rf "$folder/benchmark" "$folder"/programs.*
mkdir -p "$folder"
cp -R "$packed/." "$folder"
echo "packed $folder, $((size / 1000000)) MB: copy it to the GPU machine, and run its run.sh"
