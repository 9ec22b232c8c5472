# DATA is a file of Chinese-English pairs, for demo, the benchmarks and gpu-check.
DATA ?=
# For gpu-check: the test pairs that go with DATA, and the benchmark's files of pairs.
TEST ?=
BENCH_DATA ?=
# For bench and gpu-check: pairs as long as those of news.
LONG ?=
PYTHON ?= python3
# For bench and recipe-bench: the folder of corpora, and a Python for each peer. docs/design/recipe.md describes them.
CORPORA ?=
EOLE ?=
FAIRSEQ ?=
# CUDA is a CUDA 12 toolkit: a conda environment, or a folder such as /usr/local/cuda-12.9.
CUDA ?= .tools/cuda
# For serve-bench: a model, and a file of its source sentences.
MODEL ?=
SENTENCES ?=
# For bench and translate-bench: a model of OPUS-MT's shape, the files of test pairs for it and for MODEL, with commas
# between, and a Python that has only ctranslate2 and sentencepiece. PYTHON converts the models.
OPUS ?=
OPUS_TESTS ?=
MODEL_TESTS ?=
CT2 ?= $(PYTHON)
# For install. DESTDIR, if it is given, goes before PREFIX.
PREFIX ?= $(HOME)/.local
# For dist: the archives to make, and where.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 cuda-linux-amd64
DIST ?= dist
export DATA TEST LONG MODEL SENTENCES

.PHONY: build install dist cuda toolkit demo test chaos test-dist test-neon test-cuda bench translate-bench recipe-bench serve-bench cluster-bench prepare-bench paper gpu-check lint generate

# Linters and tests build as a release does, so that each package is compiled once for them all. Vetting is left to lint.
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -vet=off
# chorus version needs the commit, whatever GOFLAGS says.
RELEASE = -buildvcs=auto

build:
	go build $(RELEASE) -o bin/chorus ./cmd/chorus

# Both kinds of toolkit keep include/ and lib/ in targets/x86_64-linux, which CUDA may also name.
TOOLKIT = $(abspath $(CUDA))$(if $(filter x86_64-linux,$(notdir $(abspath $(CUDA)))),,/targets/x86_64-linux)
WITH_CUDA = CGO_ENABLED=1 CGO_CFLAGS="-O2 -I$(TOOLKIT)/include -I$(abspath $(CUDA))/extras/CUPTI/include" CGO_LDFLAGS="-L$(TOOLKIT)/lib/stubs"

.tools/cuda:
	@command -v micromamba >/dev/null || { echo "the CUDA headers are installed with micromamba: put that on the PATH, or give CUDA=<a CUDA 12 toolkit>" >&2; exit 1; }
	micromamba create -qy -p $(abspath $@) -c conda-forge cuda-version=12.9 \
		cuda-cudart-dev cuda-driver-dev cuda-nvrtc-dev cuda-crt-dev_linux-64 cuda-cupti-dev libcublas-dev || { rm -rf $@; exit 1; }

toolkit: $(filter .tools/cuda,$(CUDA))
	@grep -qs '^#define CUDA_VERSION 12' $(TOOLKIT)/include/cuda.h || { echo "$(TOOLKIT)/include has no cuda.h of CUDA 12, and gorgonia.org/cu does not build with 13's: give another CUDA=, or none to have the headers installed" >&2; exit 1; }

cuda: toolkit
	$(WITH_CUDA) go build -tags cuda $(RELEASE) -o bin/chorus-cuda ./cmd/chorus

install: build
	bootstrap/pack.sh install "$(DESTDIR)$(PREFIX)"

dist: $(if $(filter cuda-linux-amd64,$(PLATFORMS)),cuda)
	bootstrap/pack.sh dist "$(DIST)" $(PLATFORMS)

demo: build
	go run ./recipes/demo -data "$$DATA"

# The race detector slows arithmetic tenfold, so it watches the packages that
# start goroutines, and the others run without it.
RACE = ./actors ./cluster ./internal/run ./internal/corpus ./internal/corpus/store ./internal/nmt/search
# To fill a link, this test needs the cores to itself, and no race detector.
FULL_LINK = TestPullsFillALink
# These build the program and run it, which Go's test cache does not see.
PROCESSES = ./tests/e2e ./tests/bootstrap ./tests/chaos ./tests/console ./tests/formats ./tests/guide
test:
	go test $$(go list ./... | grep -vxF "$$(go list $(RACE) $(PROCESSES))")
	CGO_ENABLED=1 go test -race -parallel 6 -skip $(FULL_LINK) $(RACE)
	CGO_ENABLED=1 go test -race -run 'Pool|Thread|Device' ./gpu/cpu
	go test -run $(FULL_LINK) ./cluster
	go test -count=1 -p 1 -parallel 4 $(PROCESSES)

chaos:
	go test -count=1 -parallel 4 -timeout 60m -v ./tests/chaos -long
	go test -count=1 -timeout 60m ./internal/train -run FaultsChange -schedules 2000

# It clones the repository, so it checks what is committed.
test-dist:
	tests/dist/check.sh

# The arm64 kernels, under Debian's qemu-user.
ON_ARM64 = CHORUS_CPU=neon GOOS=linux GOARCH=arm64 go test -exec qemu-aarch64
test-neon:
	@command -v qemu-aarch64 >/dev/null || { echo "make test-neon needs qemu-aarch64: install qemu-user" >&2; exit 1; }
	@mkdir -p .tools
	$(ON_ARM64) -v ./gpu/cpu >.tools/test-neon.log || { grep -vE '^ *(=== |--- PASS)' .tools/test-neon.log; exit 1; }
	@grep -F -e '--- PASS: TestAgainstReference/neon (' .tools/test-neon.log || { echo "the NEON kernels were not tested" >&2; exit 1; }
	$(ON_ARM64) -run MatchPyTorch ./internal/nmt/transformer

# Go's test cache does not see the libraries, hence -count=1.
STANDIN = $(abspath .tools/standin)
test-cuda: toolkit
	$(WITH_CUDA) LD_LIBRARY_PATH=$(TOOLKIT)/lib go test -tags cuda -count=1 ./gpu/cuda/kernels
	$(MAKE) -C gpu/cuda/standin CUDA=$(TOOLKIT) OUT=$(STANDIN) all check
	$(WITH_CUDA) LD_LIBRARY_PATH=$(STANDIN) go test -tags cuda -count=1 ./gpu/cuda ./tests/cuda

bench: build
	@test -n "$$DATA" -a -n "$$LONG" || { echo 'usage: make bench DATA=pairs.tsv LONG=news.tsv [PYTHON=a-python-with-the-peers] [OPUS=... as for translate-bench] [CORPORA=... as for recipe-bench]' >&2; exit 1; }
	go run ./bench speed -chorus bin/chorus -data "$$DATA" -long "$$LONG" -python "$(PYTHON)"; \
		status=$$?; test -z "$(OPUS)$$MODEL" || $(MAKE) translate-bench PARTS= || status=1; \
		test -z "$(CORPORA)" || $(MAKE) recipe-bench && exit $$status

translate-bench: build
	@test -n "$(OPUS)$$MODEL" || { echo 'usage: make translate-bench OPUS=a-model OPUS_TESTS=short.tsv,long.tsv MODEL=a-run MODEL_TESTS=test.tsv DATA=its-pairs.tsv CT2=a-python PYTHON=a-python [PARTS=file,start]' >&2; exit 1; }
	go run ./bench translate -chorus bin/chorus -peer "$(CT2)" -converter "$(PYTHON)" -opus "$(OPUS)" -opus-tests "$(OPUS_TESTS)" \
		-model "$$MODEL" -model-tests "$(MODEL_TESTS)" -model-pairs "$$DATA" -parts "$(PARTS)"

# The program that the recipe is measured against.
bin/chorus-75f62cf:
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive 75f62cf | tar -xC "$$source" && \
		go build -C "$$source" -o "$(abspath $@)" ./cmd/chorus

recipe-bench: build bin/chorus-75f62cf
	@test -n "$(CORPORA)" || { echo 'usage: make recipe-bench CORPORA=a-folder EOLE=a-python FAIRSEQ=a-python [PARTS=tatoeba,peers]' >&2; exit 1; }
	go run ./bench recipe -chorus bin/chorus -released bin/chorus-75f62cf -data "$(CORPORA)" -eole "$(EOLE)" -fairseq "$(FAIRSEQ)" -parts "$(PARTS)"

cluster-bench: build
	@test -n "$$DATA" || { echo 'usage: make cluster-bench DATA=pairs.tsv TEST=test.tsv [PYTHON=a-python-with-pytorch] [PARTS=slow,share]' >&2; exit 1; }
	go run ./bench cluster -chorus bin/chorus -data "$$DATA" -test "$$TEST" -python "$(PYTHON)" -parts "$(PARTS)"

serve-bench: build
	@test -n "$$MODEL" -a -n "$$SENTENCES" || { echo 'usage: make serve-bench MODEL=a-model SENTENCES=test.zh' >&2; exit 1; }
	go run ./bench serve -chorus bin/chorus -model "$$MODEL" -sentences "$$SENTENCES"

prepare-bench: build
	@test -n "$$DATA" || { echo 'usage: make prepare-bench DATA=pairs.tsv' >&2; exit 1; }
	go run ./bench prepare -chorus bin/chorus -data "$$DATA"

# Each resumes where it stopped. docs/design/results.md and paper.md say how long they take.
paper: paper-mixture paper-table1
paper-mixture paper-table1 paper-variants paper-table2 paper-table3a paper-table3b paper-remedies paper-small-corpus: paper-%: build
	@test -n "$$DATA" || { echo 'usage: make $@ DATA=a-folder-with-train-dev-and-test' >&2; exit 1; }
	go mod download github.com/go-ego/gse
	go build -o bin/paper ./recipes/paper
	bin/paper -chorus bin/chorus -data "$$DATA" -dir paper -dictionary "$$(go list -m -f '{{.Dir}}' github.com/go-ego/gse)/data/dict/zh/s_1.txt" $*

gpu-check: toolkit
	@test -n "$$DATA" -a -n "$$TEST" -a -n "$$LONG" -a -n "$(BENCH_DATA)" || { echo 'usage: make gpu-check DATA=tatoeba-train.tsv TEST=tatoeba-test.tsv LONG=long-sentences.tsv BENCH_DATA="pairs.tsv ..."' >&2; exit 1; }
	$(WITH_CUDA) tests/gpucheck/pack.sh bin/gpu-check "$$DATA" "$$TEST" "$$LONG" $(BENCH_DATA)

# The cache names files by their paths. One that checkouts share reports another's findings, without their nolint comments.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.golangci_cache
# golangci-lint includes go vet, but passes over generated code, such as the assembly.
lint: toolkit
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "not gofmt'd: $$unformatted" >&2; exit 1; }
	go vet ./gpu/cpu
	cd gpu/cpu/asm && go vet . && go vet -tags neon .
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l' ./...
	GOOS=linux GOARCH=arm64 go vet ./gpu/cpu
	golangci-lint run
	$(WITH_CUDA) golangci-lint run --build-tags cuda,cupti $$(git grep -lE '^//go:build .*(cuda|cupti)' -- '*.go' | xargs dirname | sort -u)
	GOOS=linux GOARCH=arm64 golangci-lint run ./gpu/cpu
	cd gpu/cpu/asm && golangci-lint run && golangci-lint run --build-tags neon
	shellcheck .ci/run $$(git ls-files '*.sh' 'tests/bootstrap/testdata/*')
	ruff check
	ruff format --check
	mypy --strict --ignore-missing-imports $$(git ls-files '*.py')

generate:
	go generate ./...
