"""Make MarianMT tokenisers, and record the ids and text that transformers gives with them.

FOLDER has a folder for each case: a MarianMT tokeniser, or the source.spm and target.spm of Chorus's own data.

    python tests/reference/marian_tokenizers.py make FOLDER [TSV...]
    go test ./internal/model/marian -run TokenizerEqualsTransformers -tokenizers FOLDER -write-exports
    python tests/reference/marian_tokenizers.py record FOLDER [TSV...]
    go test ./internal/model/marian -run TokenizerEqualsTransformers -tokenizers FOLDER

With no TSV files both steps use model-written text alone, as in internal/model/marian/testdata/tokenizers.
"""

import argparse
import contextlib
import io
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from sentencepiece_ids import AWKWARD_LINES, read_cells
from transformers import MarianTokenizer

OWN = Path(__file__).resolve().parents[2] / "internal/corpus/vocab/testdata"
SPECIALS = ["</s>", "<unk>", "<pad>"]
TAGS = [">>fra<<", ">>cmn_Hans<<"]
CHINESE = [
    "河水从老磨坊旁边流过。",
    "老磨坊在河的旁边, 水很清。",
    "我们在 2024 年看河水。",
]
# Full-width A and comma, no-break and zero-width space, the fi ligature, and e with and without an accent to compose.
RULES = "FF21\t41\nFF0C\t2C\nA0\t20\n200B\t\nFB01\t66 69\n65 301\tE9\n2460\t20 31 20\n"
MORE_LINES = [
    ">>fra<< The mill.",
    ">>cmn_Hans<<河水",
    ">>fra<<",
    ">>xyz<< no such tag",
    " >>fra<< after a space",
    ">>> 1 << 2",
    "the mill<unk>>>fra<< river",
    "\u200b \u200b",
    "a literal \u2581 mark\u2581",
    "the[sep]mill [sep] [sep][se Ａ① ①，x",
    "the mill , the river . it 's",
    "z 磨 q 河 w",
]


def train(lines: list[str], size: int, **settings: object) -> bytes:
    """Return a SentencePiece model of at most that size."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **settings,
    )
    return model.getvalue()


def names_of(*models: bytes) -> list[str]:
    """Return the models' pieces in another order, without one in 17."""
    names: set[str] = set()
    for model in models:
        library = sentencepiece.SentencePieceProcessor(model_proto=model)
        names.update(
            library.id_to_piece(i) for i in range(len(library)) if i % 17 != 16
        )
    return sorted(names - set(SPECIALS))


def save(
    folder: Path, source: bytes, target: bytes, *, eos: int = 0, **config: bool
) -> None:
    """Write a tokeniser whose </s> has the id eos."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "source.spm").write_bytes(source)
    (folder / "target.spm").write_bytes(target)
    files = {"vocab.json": TAGS + names_of(source, target)}
    if config.get("separate_vocabs"):
        # transformers takes the ids of special tokens from the source, so they must be the same in the target.
        files = {
            "vocab.json": ["<pad>", *TAGS, *names_of(source)],
            "target_vocab.json": ["<pad>", *names_of(target)],
        }
    for file, names in files.items():
        names[eos:eos] = ["</s>", "<unk>"]
        ids = {name: i for i, name in enumerate(dict.fromkeys([*names, "<pad>"]))}
        (folder / file).write_text(json.dumps(ids) + "\n")
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"source_lang": "zho", "target_lang": "eng", **config}) + "\n"
    )


def make(folder: Path, cells: list[str]) -> None:
    """Write a case for each kind of model and vocabulary."""
    sources = cells[0::2] or [*CHINESE, "the river mill"]
    targets = cells[1::2] or (OWN / "model-written.txt").read_text().splitlines()
    size = 6000 if cells else 90
    # A model keeps the path of its rules, so that is relative.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("rules.tsv").write_text(RULES)
        # The default rules, nmt_nfkc, take 240 kB, so only one committed model has them.
        rules: dict[str, Any] = {} if cells else {"normalization_rule_tsv": "rules.tsv"}

        def both(
            kind: str, room: int = size, **settings: object
        ) -> tuple[bytes, bytes]:
            source, target = (
                train(lines, room, model_type=kind, **rules, **settings)
                for lines in (sources, targets)
            )
            return source, target

        symbols = ["[sep]", "[se", "Ａ①"]
        save(folder / "unigram-shared", train(sources, size), both("unigram")[1])
        save(
            folder / "unigram-separate",
            *both("unigram", user_defined_symbols=symbols),
            separate_vocabs=True,
        )
        save(
            folder / "bpe-shared",
            *both("bpe", user_defined_symbols=symbols),
            eos=30,
            clean_up_tokenization_spaces=True,
        )
        loose = {
            "remove_extra_whitespaces": False,
            "add_dummy_prefix": False,
            "split_by_whitespace": False,
        }
        save(
            folder / "bpe-separate",
            *both("bpe", size + 256, byte_fallback=True, **loose),
            separate_vocabs=True,
        )
        save(
            folder / "suffix",
            *both("unigram", treat_whitespace_as_suffix=True),
            split_special_tokens=True,
        )
    if not cells:
        for source, target in (("characters", "bpe"), ("words-unspaced", "words")):
            (folder / f"own-{source}").mkdir(exist_ok=True)
            shutil.copy(OWN / f"{source}.spm", folder / f"own-{source}/source.spm")
            shutil.copy(OWN / f"{target}.spm", folder / f"own-{source}/target.spm")


def record(folder: Path, texts: list[str], path: Path) -> None:
    """Write each text's ids on both sides, without the last </s>, and the text of its target ids."""
    tokenizer = MarianTokenizer.from_pretrained(folder)
    rows = []
    for text in texts:
        source, target = (
            tokenizer(text).input_ids[:-1],
            tokenizer(text_target=text).input_ids[:-1],
        )
        decoded = tokenizer.decode(target, skip_special_tokens=True)
        rows.append(
            json.dumps(
                {"text": text, "source": source, "target": target, "decoded": decoded},
                separators=(",", ":"),
            )
        )
    path.write_text("[\n" + ",\n".join(rows) + "\n]\n")


def main() -> None:
    """Make or record every case."""
    parser = argparse.ArgumentParser(
        description="Make MarianMT tokenisers, or record their ids."
    )
    parser.add_argument("step", choices=["make", "record"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tsv", type=Path, nargs="*")
    arguments = parser.parse_args()
    cells = [cell for path in arguments.tsv for cell in read_cells(path)]
    if arguments.step == "make":
        make(arguments.folder.resolve(), cells)
        return
    for case in sorted(arguments.folder.iterdir()):
        texts = AWKWARD_LINES + MORE_LINES + cells
        if (case / "vocab.json").exists():
            record(case, texts, case / "imported.json")
        else:  # Chorus's own vocabularies know no tags, and keep a literal U+2581
            texts = [
                text
                for text in texts
                if "\u2581" not in text and not (text.startswith(">>") and "<<" in text)
            ]
        record(case / "exported", texts, case / "exported.json")
        shutil.rmtree(case / "exported")


if __name__ == "__main__":
    main()
