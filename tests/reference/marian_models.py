"""Hold chorus import and chorus export to transformers, on every line of a folder of Chinese-English TSV files.

    python tests/reference/marian_models.py bin/chorus FOLDER

compares token ids, log-probabilities and greedy translations, and fails if any differ, but for a translation that
meets a tie or whose source Chorus cuts for its length. Exports are held to CTranslate2 as well.
It needs go for the ids.

    python tests/reference/marian_models.py bin/chorus FILE.tsv --model MODEL

does the same for the export of a model of your own.

    python tests/reference/marian_models.py --record internal/model/marian/testdata/models

writes the small models of the Go tests, with what transformers makes of the model-written pairs below.
--record-pegasus internal/model/marian/testdata/pegasus does the same for the test of pre-norm exports.
"""

import argparse
import hashlib
import io
import json
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctranslate2
import sentencepiece
import torch
import transformers
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    MarianConfig,
    MarianMTModel,
    MarianTokenizer,
)

Pair = tuple[str, str]

TOLERANCE = 1e-3
# Two logits this close are within the rounding of float32, so either may win.
TIE = 1e-5
BATCH = 128
TAGS = [">>eng<<", ">>deu<<"]
FIXTURE_PAIRS = [
    ("河水从老磨坊旁边流过。", "The river runs past the old mill."),
    ("磨坊在河边。", "The mill stands by the river."),
    ("老猫在磨坊里睡觉。", "The old cat sleeps in the mill."),
    ("2024 年的水很冷。", "The water was cold in 2024."),
    ("猫不喝河水。", "Cats do not drink river water."),
    ("好。", "Good."),
]
RECORDED_PAIRS = [*FIXTURE_PAIRS, ("鱼在水里。", "Fish? In the mill!")]


@dataclass
class Case:
    """A kind of folder to import."""

    name: str
    pieces: str
    file: str
    dtype: torch.dtype = torch.float32
    activation: str = "swish"
    scaled: bool = True
    separate: bool = False
    one_spm: bool = False
    tags: bool = False
    zero_start: bool = True


CASES = [
    Case("unigram-tags", "unigram", "safetensors", tags=True),
    Case(
        "bpe-separate-zip",
        "bpe",
        "zip",
        activation="relu",
        separate=True,
        zero_start=False,
    ),
    Case(
        "one-spm-f16-legacy",
        "unigram",
        "legacy",
        torch.float16,
        scaled=False,
        one_spm=True,
        zero_start=False,
    ),
    Case(
        "bpe-bf16-unscaled",
        "bpe",
        "safetensors",
        torch.bfloat16,
        scaled=False,
        zero_start=False,
    ),
]
SHAPE = "--norm post --encoder-layers 2 --decoder-layers 2 --width 32 --heads 2 --inner 64 --target-vocab 1500"
SCHEDULE = "--steps 1000 --validate-every 1000 --batch 16 --learning-rate 0.01 --warmup 20 --max-length 1000 --dev-pairs 16 --device cpu --threads 1"
EXPORTS = {
    "two-tables": f"{SHAPE} --activation swish --strategy single",
    "shared-component": f"{SHAPE} --from de --any-language --strategy uniform -k 2",
    "trained-import": "--init start --strategy single",
}


def learn_pieces(path: Path, lines: list[str], kind: str, small: bool) -> list[str]:
    """Write a SentencePiece model and return its pieces. A small one does without the large table of NFKC."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type=kind,
        vocab_size=90 if small else 1800,
        hard_vocab_limit=False,
        character_coverage=1.0 if small else 0.99,
        normalization_rule_name="identity" if small else "nmt_nfkc",
        num_threads=1,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    library = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [library.id_to_piece(i) for i in range(3, len(library))]


def write_ids(path: Path, pieces: list[str]) -> int:
    """Write a vocab.json in the order of OPUS-MT, and return its size."""
    names = ["</s>", "<unk>", *sorted(set(pieces)), "<pad>"]
    path.write_text(json.dumps({name: i for i, name in enumerate(names)}))
    return len(names)


def build_tokenizer(
    folder: Path, case: Case, pairs: list[Pair], small: bool
) -> tuple[int, int]:
    """Write the tokeniser, and return the sizes of both sides."""
    sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
    if case.one_spm:
        sources = targets = sources + targets
    source = learn_pieces(folder / "source.spm", sources, case.pieces, small) + (
        TAGS if case.tags else []
    )
    target = learn_pieces(folder / "target.spm", targets, case.pieces, small)
    source_size = write_ids(
        folder / "vocab.json", source if case.separate else source + target
    )
    target_size = (
        write_ids(folder / "target_vocab.json", target)
        if case.separate
        else source_size
    )
    config = {
        "source_lang": "zh",
        "target_lang": "en",
        "separate_vocabs": case.separate,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return source_size, target_size


def build(folder: Path, case: Case, pairs: list[Pair], small: bool) -> None:
    """Write a model in which every weight is random, the norms and biases too."""
    folder.mkdir(parents=True)
    source_size, target_size = build_tokenizer(folder, case, pairs, small)
    width, pad = 8 if small else 16, target_size - 1
    layers = {"layers": 2, "attention_heads": 2, "ffn_dim": width + 4}
    settings: dict[str, Any] = {
        f"{side}_{key}": n
        for side in ("encoder", "decoder")
        for key, n in layers.items()
    }
    config = MarianConfig(
        vocab_size=source_size,
        decoder_vocab_size=target_size,
        share_encoder_decoder_embeddings=not case.separate,
        d_model=width,
        max_position_embeddings=128 if small else 1024,
        activation_function=case.activation,
        scale_embedding=case.scaled,
        pad_token_id=min(source_size, target_size)
        - 1,  # PyTorch wants it within both tables
        decoder_start_token_id=pad,
        **settings,
    )
    torch.manual_seed(1)
    model = MarianMTModel(config)
    for name, weight in model.named_parameters():
        if "layer_norm" in name or "bias" in name:
            weight.add_(0.1 * torch.randn_like(weight))
        elif "positions" not in name:
            weight.normal_(std=0.4)
    model.final_logits_bias.normal_(std=0.2)
    model.final_logits_bias[0, 0] = (
        1 if small else 3
    )  # so that some translations end by themselves
    if case.zero_start:
        model.lm_head.weight[pad] = 0
    model.to(case.dtype).save_pretrained(folder)
    if case.file != "safetensors":
        (folder / "model.safetensors").unlink()
        state = model.state_dict()
        if case.dtype != torch.float32:  # transformers would use the rounded positions
            state = {
                name: tensor
                for name, tensor in state.items()
                if "positions" not in name
            }
        name = "model.encoder.layers.0.fc1.weight"
        state[name] = state[name].T.contiguous().T  # the same values, stored by columns
        torch.save(
            state,
            folder / "pytorch_model.bin",
            _use_new_zipfile_serialization=case.file == "zip",
        )


def padded(rows: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the rows as one tensor, and its mask."""
    ids = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(row) for row in rows], batch_first=True, padding_value=-1
    )
    return ids.clamp(min=0), ids >= 0


def longest_translation(result: dict[str, Any]) -> int:
    """Return the number of tokens at which Chorus stops."""
    return 3 * (len(result["source_ids"]) - 1) + 20


def consult(folder: Path, pairs: list[Pair], exported: bool) -> list[dict[str, Any]]:
    """Return the ids, log-probability and greedy translation that transformers gives each pair."""
    tokenizer = (AutoTokenizer if exported else MarianTokenizer).from_pretrained(folder)
    model, loading = AutoModelForSeq2SeqLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(loading.values()), loading
    start = model.generation_config.decoder_start_token_id
    # An export must say all of this itself.
    rules = (
        {}
        if exported
        else {"bad_words_ids": [[start], [1]], "begin_suppress_tokens": [0]}
    )
    if exported:
        check_converter_assumptions(model, tokenizer)
    results: list[dict[str, Any]] = [
        {
            "source": s,
            "target": t,
            "source_ids": tokenizer(s).input_ids,
            "target_ids": tokenizer(text_target=t).input_ids,
        }
        for s, t in pairs
    ]
    by_length = sorted(results, key=lambda result: len(result["source_ids"]))
    for first in range(0, len(results), BATCH):
        batch = by_length[first : first + BATCH]
        source, mask = padded([result["source_ids"] for result in batch])
        target, counted = padded([result["target_ids"] for result in batch])
        shifted = torch.cat(
            [torch.full_like(target[:, :1], start), target[:, :-1]], dim=1
        )
        states = model.model(
            source, attention_mask=mask, decoder_input_ids=shifted
        ).last_hidden_state
        logits = model.lm_head(states[counted]) + model.final_logits_bias
        if not exported:
            logits[:, start] = -torch.inf
        each = -torch.nn.functional.cross_entropy(
            logits, target[counted], reduction="none"
        ).double()
        limits = [longest_translation(result) for result in batch]
        written = model.generate(
            source,
            attention_mask=mask,
            num_beams=1,
            max_new_tokens=max(limits) + 1,
            **rules,
        )
        log_probs = torch.split(each, counted.sum(1).tolist())
        for result, terms, ids, limit in zip(
            batch, log_probs, written[:, 1:].tolist(), limits, strict=True
        ):
            result["log_prob"] = terms.sum().item()
            result["greedy_ids"] = ids[: min(ids.index(0), limit)]
            result["greedy"] = tokenizer.decode(result["greedy_ids"])
    return results


def consult_ctranslate2(
    folder: Path, expected: list[dict[str, Any]]
) -> tuple[list[float], list[str]]:
    """Convert an export, and return the log-probabilities and greedy translations of the pairs that consult has cut."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    converter = ctranslate2.converters.TransformersConverter(str(folder))
    translator = ctranslate2.Translator(
        converter.convert(f"{folder}-converted"),
        compute_type="float32",
        intra_threads=1,
    )
    sources = [tokenizer.convert_ids_to_tokens(want["source_ids"]) for want in expected]
    # CTranslate2 ends a target itself.
    targets = [
        tokenizer.convert_ids_to_tokens(want["target_ids"][:-1]) for want in expected
    ]
    limits = [longest_translation(want) for want in expected]
    scores = translator.score_batch(sources, targets, max_batch_size=BATCH)
    written = translator.translate_batch(
        sources,
        max_batch_size=BATCH,
        beam_size=1,
        disable_unk=True,
        max_decoding_length=max(limits),
    )
    return [sum(score.log_probs) for score in scores], [
        tokenizer.decode(tokenizer.convert_tokens_to_ids(result.hypotheses[0][:limit]))
        for result, limit in zip(written, limits, strict=True)
    ]


def check_converter_assumptions(model: Any, tokenizer: Any) -> None:
    """CTranslate2 gives one vocabulary to both sides, and starts from zero or from the last row of the table."""
    last = len(tokenizer.get_vocab()) - 1
    assert (
        tokenizer.convert_ids_to_tokens(last) == "<pad>"
        and model.config.decoder_start_token_id == last
    )
    for table in (
        model.model.encoder.embed_tokens,
        model.model.decoder.embed_tokens,
        model.lm_head,
    ):
        assert len(table.weight) == last + 1 and not table.weight[last].any()


def margin(folder: Path, want: dict[str, Any], got: str) -> float:
    """Return by how much the best token leads the second, in float64, where got leaves transformers' translation."""
    tokenizer, model = (
        MarianTokenizer.from_pretrained(folder),
        AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float64),
    )
    start, ids = model.generation_config.decoder_start_token_id, want["greedy_ids"]
    texts = [tokenizer.decode(ids[:n]) for n in range(len(ids) + 1)]
    agreed = max((text for text in texts if got.startswith(text)), key=len)
    path = torch.tensor([[start, *ids]])
    logits = model(torch.tensor([want["source_ids"]]), decoder_input_ids=path).logits[0]
    logits[:, [start, 1]] = logits[0, 0] = -torch.inf
    # Spaces at the end do not show in a text, so several steps may have the same one.
    best = logits[torch.tensor([text == agreed for text in texts])].topk(2).values
    return float((best[:, 0] - best[:, 1]).min())


def run(*command: str | Path, lines: list[str] | None = None) -> list[str]:
    """Return the lines that a command prints."""
    done = subprocess.run(
        command,
        input="".join(f"{line}\n" for line in lines or []).encode(),
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(
            f"{' '.join(map(str, command))} failed:\n{done.stdout.decode()[:3000]}{done.stderr.decode()}"
        )
    return done.stdout.decode().split("\n")[:-1]


def compare(
    chorus: Path, work: Path, pairs: list[Pair], exported: bool, flags: list[str]
) -> bool:
    """Print how work/model differs from work/marian, and return whether they agree."""
    # Both commands trim the ends of a side, which Chorus's own vocabularies would keep.
    trimmed = [(source.strip(), target.strip()) for source, target in pairs]
    expected = consult(work / "marian", trimmed, exported)
    (work / "expected.json").write_text(json.dumps(expected))
    run(work.parent / "ids.test", "-test.run", "TestIDsOfAGivenModel", "-given", work)
    model: list[str | Path] = [
        work / "model",
        "--device",
        "cpu",
        "--threads",
        "1",
        "--verbatim",
        *flags,
    ]
    scores = run(chorus, "score", *model, lines=["\t".join(pair) for pair in pairs])
    greedy = run(
        chorus,
        "translate",
        *model,
        "--beam",
        "1",
        lines=[source for source, _ in pairs],
    )
    peers = {
        "transformers": (
            [want["log_prob"] for want in expected],
            [want["greedy"] for want in expected],
        )
    }
    if exported:
        peers["CTranslate2"] = consult_ctranslate2(work / "marian", expected)
    config = json.loads((work / "marian" / "config.json").read_text())
    longest = config.get("chorus_longest_source", config["max_position_embeddings"] - 1)
    agreed = True
    for peer, (log_probs, texts) in peers.items():
        errors = [
            abs(float(score) - want)
            for score, want in zip(scores, log_probs, strict=True)
        ]
        unequal = [
            (got, text, want)
            for got, text, want in zip(greedy, texts, expected, strict=True)
            if got != (text or want["source"])  # Chorus leaves no line blank
        ]
        print(
            f"{'export' if exported else 'import'} {work.name}, {peer}: equal ids on {len(pairs)} pairs, log-probabilities within",
            f"{max(errors):.1e}, {len(pairs) - len(unequal)} equal translations ({len(set(texts))} distinct)",
            flush=True,
        )
        agreed &= all(error <= TOLERANCE for error in errors)
        for got, text, want in unequal:
            if (length := len(want["source_ids"]) - 1) > longest:
                print(
                    f"  one has a source of {length} tokens, and Chorus cuts those of more than {longest}"
                )
                continue
            lead = max(
                margin(work / "marian", want, other)
                for other in {got, text} - {want["greedy"]}
            )
            print(f"  one parts where the two best logits are {lead:.1e} apart")
            if not lead <= TIE:
                print(
                    f"  {want['source']!r}\n    Chorus: {got!r}\n    {peer}: {text!r}"
                )
                return False
    return agreed


def tagged(case: Case, pairs: list[Pair]) -> list[Pair]:
    """Give most sources a tag if the case has them, with a space after it or without."""
    prefixes = [f"{TAGS[0]} ", TAGS[1], "", ">>unknown<< "] if case.tags else [""]
    return [
        (prefixes[i % len(prefixes)] + source, target)
        for i, (source, target) in enumerate(pairs)
    ]


def read_pairs(path: Path) -> list[Pair]:
    """Read a TSV file, or all those of a folder."""
    files = sorted(path.glob("*.tsv")) if path.is_dir() else [path]
    cells = [
        line.split("\t")
        for file in files
        for line in file.read_bytes().decode().split("\n")
        if line
    ]
    return [(source, target) for source, target in cells]


def go_test(*flags: str | Path) -> None:
    """Run go test on the package that imports and exports."""
    run(
        "go", "test", "-C", Path(__file__).parents[2], "./internal/model/marian", *flags
    )


def check_model(chorus: Path, pairs: list[Pair], model: Path, root: Path) -> bool:
    """Compare a given model with its export."""
    work = root / "given"
    work.mkdir()
    (work / "model").symlink_to(model.resolve())
    run(chorus, "export", model, "-o", work / "marian")
    return compare(chorus, work, pairs, True, [])


def check(chorus: Path, pairs: list[Pair], only: list[str], root: Path) -> bool:
    """Compare every case in both directions."""
    agreed = []
    for case in (case for case in CASES if not only or case.name in only):
        work = root / case.name
        build(work / "marian", case, pairs, small=False)
        run(chorus, "import", work / "marian", "-o", work / "model")
        agreed.append(compare(chorus, work, tagged(case, pairs), False, []))
    build(root / "public", CASES[0], pairs, small=False)
    run(chorus, "import", root / "public", "-o", root / "start")
    for name in (name for name in EXPORTS if not only or name in only):
        work, own, flags = root / name, pairs, []
        if name == "shared-component":  # only languages with spaces share a vocabulary
            own, flags = (
                [(" ".join(reversed(target.split())), target) for _, target in pairs],
                ["--component", "1"],
            )
        (root / "pairs.tsv").write_text(
            "".join(f"{source}\t{target}\n" for source, target in own), encoding="utf-8"
        )
        settings: list[str | Path] = [
            root / word if word == "start" else word
            for word in f"{SCHEDULE} {EXPORTS[name]}".split()
        ]
        run(chorus, "train", root / "pairs.tsv", "-o", work / "run", *settings)
        (work / "model").symlink_to("run/model")
        run(chorus, "export", work / "model", "-o", work / "marian", *flags)
        agreed.append(compare(chorus, work, own, True, flags))
    return bool(agreed) and all(agreed)


def write_expected(folder: Path, expected: list[dict[str, Any]]) -> None:
    """Write what the Go tests read of consult's results."""
    for result in expected:
        del result["greedy_ids"]
    lines = ",\n".join(json.dumps(result, ensure_ascii=False) for result in expected)
    (folder / "expected.json").write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def record(root: Path) -> None:
    """Write a small model of each case, and what transformers makes of it."""
    for case in CASES:
        folder = root / case.name
        build(folder, case, FIXTURE_PAIRS, small=True)
        write_expected(folder, consult(folder, tagged(case, RECORDED_PAIRS), False))


def record_pegasus(root: Path) -> None:
    """Write what transformers makes of the pre-norm models that the Go test generates, and the hashes of what it read."""
    with tempfile.TemporaryDirectory() as exports:
        go_test("-run", "TestPreNormExport", "-exports", exports)
        for export in sorted(Path(exports).iterdir()):
            expected = consult(export, RECORDED_PAIRS, True)
            for log_prob, text, want in zip(
                *consult_ctranslate2(export, expected), expected, strict=True
            ):
                assert abs(log_prob - want["log_prob"]) <= TOLERANCE, (log_prob, want)
                assert text == want["greedy"], (text, want)
            folder = root / export.name
            folder.mkdir(parents=True, exist_ok=True)
            write_expected(folder, expected)
            hashes = {
                name: hashlib.sha256((export / name).read_bytes()).hexdigest()
                for name in (
                    "config.json",
                    "generation_config.json",
                    "model.safetensors",
                )
            }
            (folder / "sha256.json").write_text(json.dumps(hashes, indent=2) + "\n")


def main() -> None:
    """Check or record."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chorus", type=Path, nargs="?")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument(
        "--only", action="append", default=[], help="a case to run, in place of all"
    )
    parser.add_argument(
        "--record", type=Path, help="a new folder for the models of the Go tests"
    )
    parser.add_argument(
        "--record-pegasus",
        type=Path,
        help="the folder for the values of the Go test of pre-norm exports",
    )
    parser.add_argument(
        "--model", type=Path, help="a model folder to export, in place of the cases"
    )
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if args.record:
        record(args.record)
    elif args.record_pegasus:
        record_pegasus(args.record_pegasus)
    elif not args.folder:
        parser.error("name the chorus program and a folder of TSV files")
    else:
        chorus, pairs = args.chorus.resolve(), read_pairs(args.folder)
        with tempfile.TemporaryDirectory() as root:
            go_test("-c", "-o", Path(root) / "ids.test")
            if args.model:
                agreed = check_model(chorus, pairs, args.model, Path(root))
            else:
                agreed = check(chorus, pairs, args.only, Path(root))
        sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
