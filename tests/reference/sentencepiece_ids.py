"""Record how the sentencepiece library cuts text with Chorus's vocabularies.

For each NAME.spm in FOLDER this writes NAME.ids.json, which the tests of internal/corpus/vocab compare with Encode.

    python tests/reference/sentencepiece_ids.py internal/corpus/vocab/testdata

uses the model-written lines below. With TSV files after FOLDER it uses all their cells as well; docs/design/compatibility.md
shows how to check prepared data in that way.
"""

import argparse
import json
from pathlib import Path

import sentencepiece

AWKWARD_LINES = [
    "",
    " ",
    "   ",
    "The river runs past the old mill.",
    " one leading space",
    "trailing spaces   ",
    "runs   of     spaces",
    "a\ttab, a\rreturn, a\nfeed and a\x00null",
    "line\u2028and\u2029paragraph\x85separators",
    "no-break\u00a0and\u3000wide\u200band zero-width spaces",
    "\ufeffa byte-order mark and a replacement \ufffd sign",
    "<unk> </s> <s> <pad> <0x41> <0x0A>",
    "ＦＵＬＬ ｗｉｄｔｈ １２３, the ﬁ ligature, ① and ㎡",
    "caf\u00e9 and cafe\u0301",
    "👩\u200d🔬 and 𠮷 are outside the basic plane",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa ..... ======= 1000000",
    "thethethe thereinthe millmill rivers runners unrunnable",
    "don't, isn't; \"quoted\" (twice)!",
    "河水从老磨坊旁边流过。",
    "  河 水  mixed with the river 和 2024 年 ",
    "これは日本語、 이것은 한국어, это русский",
]


def read_cells(path: Path) -> list[str]:
    """Return every cell of a TSV file, whose lines end at LF alone."""
    lines = path.read_bytes().decode().split("\n")
    return [cell for line in lines if line for cell in line.split("\t")]


def record(model: Path, texts: list[str]) -> None:
    """Write the library's ids for texts beside the model, and check that it decodes them again."""
    library = sentencepiece.SentencePieceProcessor(model_file=str(model))
    special = (library.eos_id(), library.unk_id(), library.bos_id(), library.pad_id())
    if special != (0, 1, -1, -1):
        raise SystemExit(f"{model}: the special ids are {special}")
    rows = []
    for text in texts:
        ids = library.encode(text)
        if library.decode(ids) != text:
            raise SystemExit(f"{model}: {text!r} does not round-trip")
        rows.append(json.dumps({"text": text, "ids": ids}))
    model.with_suffix(".ids.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")
    print(f"{model}: {library.get_piece_size()} pieces, {len(texts)} texts")


def main() -> None:
    """Record the ids of every vocabulary in the folder."""
    parser = argparse.ArgumentParser(description="Record sentencepiece's ids.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("tsv", type=Path, nargs="*")
    arguments = parser.parse_args()
    cells = [cell for path in arguments.tsv for cell in read_cells(path)]
    # The library reads a literal U+2581 as a space, and Chorus keeps it.
    texts = AWKWARD_LINES + [cell for cell in cells if "\u2581" not in cell]
    for model in sorted(arguments.folder.glob("*.spm")):
        record(model, texts)


if __name__ == "__main__":
    main()
