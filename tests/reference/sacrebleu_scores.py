"""Print sacreBLEU's tokens and scores for the tests of internal/nmt/metrics.

The committed cases, whose sentences are model-written:

    python tests/reference/sacrebleu_scores.py > internal/nmt/metrics/testdata/sacrebleu.jsonl

A large comparison, on damaged copies of both columns of TSV files and on random text:

    python tests/reference/sacrebleu_scores.py PAIRS.tsv... > large.jsonl
    go test ./internal/nmt/metrics -run SacreBLEU -v -cases "$PWD/large.jsonl"
"""

import argparse
import json
import random
import string
import sys
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from sacrebleu.compat import sentence_bleu
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

Sentence = list[str]  # a hypothesis, then its references
Corpus = tuple[str, list[Sentence]]

BLEUS = {name: BLEU(tokenize=name, force=True) for name in ("13a", "zh", "char")}

LINES = [
    "",
    " \t\u3000",
    "It's a well-known fact (isn't it?), Dr. Wu.",
    "Pay $1,234.50, or 3.5%, by 2019-12-31.",
    ".5 is less than 5.",
    "  ,5 and 5, \t",
    "a...b 1..2 x.,y 1.,2 ,,, 3--4 -5 a-1-b",
    "٣.٤ ３.４ ३-४ é.è",
    string.punctuation,
    "a".join(string.punctuation),
    "&quot;x&quot; &amp;lt; &amp;quot; &amp;amp; &gt; &apos; &LT;",
    "un<skipped>done &<skipped>lt; &lt;skipped&gt;",
    "hy-\nphen and\nbreak, end-\n",
    "a\x1cb\x1dc\x1ed\x1fe\x85f\xa0g\u1680h\u2000i\u2028j\u202fk\rl\x0bm\x0cn",
    "\ufeffa\u200bb\u180ec\x00d\xade",
    "他说：“温度是3.5℃，不是35°C。”",
    "a—b “quoted” it’s x…y 5€ a→b",
    "扩展𠀀𠀁区 かなカナ 한글 ｶﾅ a😀b e\u0301",
]

CORPORA: dict[str, list[Sentence]] = {
    "perfect": [["The ferry leaves at nine.", "The ferry leaves at nine."]],
    "no match": [["aaa bbb ccc ddd", "www xxx yyy zzz"]],
    "three orders smoothed": [["nine at leaves ferry the", "the ferry leaves at nine"]],
    "one order smoothed": [["the ferry leaves by nine", "the ferry leaves at nine"]],
    "no four tokens": [["at nine", "at nine"], ["the old ferry", "the old ferry"]],
    "short sentences": [
        ["nine", "nine"],
        ["nine", "it leaves at nine"],
        ["nine at", "at nine"],
        ["leaves at ten", "it leaves at nine"],
        ["nine at leaves", "leaves at nine"],
    ],
    "letter case": [["the Ferry leaves at nine .", "The ferry leaves at nine."]],
    "short output": [["we took the bus", "we took the bus to the harbour"]],
    "clipping": [["no no no no no way", "no no way out", "no no no not so"]],
    "tie in length": [["a b c d e", "a b c d e f", "a b c d"]],
    "closest is longer": [["a b c d e", "a b", "a b c d e f"]],
    "empty hypothesis": [
        ["", "It rained."],
        ["We all stayed in.", "We all stayed in."],
    ],
    "empty reference": [["It rained.", ""], ["We all stayed in.", "We all stayed in."]],
    "empty reference is closest": [
        ["Yes", "", "Yes, that is so."],
        ["We all stayed in.", "We all stayed in.", " "],
    ],
    "only empty hypotheses": [["", "It rained."]],
    "only empty references": [["It rained all day.", ""]],
    "all empty": [["", ""]],
    "varying references": [
        ["Shut the door, please.", "Please shut the door.", "Close the door, please."],
        ["It is cold in here.", "It is cold here."],
    ],
    "first reference wins a tie": [
        ["xyz", "ab", "abcdefghij"],
        ["the harbour is shut", "the harbour was shut", "they shut the port"],
    ],
    "reference shorter than an order": [["Good day", "Go"], ["Thank you", "Thanks"]],
    "white space": [[" it costs just 5. \r\n", "it\x1fcosts\xa0just  5.\u3000"]],
    "chinese": [
        ["渡轮九点开，票价3.5元。", "渡轮九点出发，票价为3.5元。", "船九点开。"],
        ["请运行 make test 命令", "请执行make test。", "运行“make test”命令"],
    ],
    "thai": [["เรือออกตอนเก้าโมง ค่าตั๋ว 35 บาท", "เรือจะออกเก้าโมง ตั๋วราคา 35 บาท"]],
    "awkward lines": [[line, line[2:] + " x", line[::-1]] for line in LINES],
}

PIECES = [
    *string.punctuation,
    *"0123456789....,,,---   abc中文\t\r\n\x1c\x85\xa0\u2000\u3000—“𠀀",
    *("&amp;", "&quot;", "&lt;", "&gt;", "lt;", "quot;", "<skipped>", "-\n"),
]


def emit(record: dict[str, object]) -> None:
    """Print one line of JSON, in ASCII so that no editor hides a character."""
    print(json.dumps(record))


def emit_tokens(line: str) -> None:
    """Print a line as each tokeniser cuts it on the way to BLEU."""
    tokens = {
        name: " ".join(bleu._preprocess_segment(line).split())
        for name, bleu in BLEUS.items()
    }
    emit({"line": line, "tokens": tokens})


def emit_scores(name: str, sentences: list[Sentence]) -> None:
    """Print a corpus with its chrF, and its own and its sentences' BLEU by tokeniser."""
    hypotheses, *references = zip_longest(*sentences)
    scores: dict[str, dict[str, object]] = {}
    for metric_name, metric in (BLEUS | {"chrf": CHRF()}).items():
        score = metric.corpus_score(hypotheses, references)
        scores[metric_name] = {
            "score": score.score,
            "text": str(score),
            "signature": str(metric.get_signature()),
        }
    for tokenizer in BLEUS:
        scores[tokenizer]["sentences"] = [
            sentence_bleu(hypothesis, wanted, tokenize=tokenizer).score
            for hypothesis, *wanted in sentences
        ]
    emit({"name": name, "sentences": sentences, "scores": scores})


def range_edges() -> str:
    """Return the characters on both sides of each edge of what zh takes for Chinese."""
    chinese = [TokenizerZh._is_chinese_char(chr(c)) for c in range(0x10000)]
    edges = [c for c in range(1, 0x10000) if chinese[c] != chinese[c - 1]]
    return " ".join(f"a{chr(c - 1)}b{chr(c)}c" for c in edges)


def characters(start: int, stop: int) -> list[str]:
    """Return a range of code points, less the surrogates that UTF-8 cannot hold."""
    return [chr(c) for c in range(start, stop) if not 0xD800 <= c <= 0xDFFF]


def junk(rng: random.Random, length: int) -> str:
    """Return random text, rich in what the tokenisers treat specially."""
    pieces: list[str] = []
    for _ in range(length):
        if rng.random() < 0.8:
            pieces.append(rng.choice(PIECES))
        else:
            code = rng.randrange(rng.choice([0x100, 0x3400, 0x10000, 0x110000]))
            pieces.extend(characters(code, code + 1))
    return "".join(pieces)


def damage(rng: random.Random, line: str) -> str:
    """Return the line with a few spans dropped, repeated or replaced; now and then nothing."""
    if rng.random() < 0.03:
        return ""
    for _ in range(rng.randrange(4)):
        start = rng.randint(0, len(line))
        stop = start + rng.randint(0, 1 + len(line) // 5)
        span = rng.choice(["", line[start:stop] * 2, junk(rng, 2)])
        line = line[:start] + span + line[stop:]
    return line


def large_corpora(paths: list[Path]) -> Iterator[Corpus]:
    """Yield each column of each file with 1 and 3 references, then many tiny corpora."""
    rng = random.Random(1)
    for path in paths:
        lines = path.read_bytes().decode().removesuffix("\n").split("\n")
        for column in (0, 1):
            texts = [line.split("\t")[column] for line in lines]
            for extra in (0, 2):
                sentences = [
                    [
                        damage(rng, text),
                        text,
                        *(damage(rng, text) for _ in range(extra)),
                    ]
                    for text in texts
                ]
                yield f"{path.name} column {column}, {1 + extra} references", sentences
    for number in range(3000):
        texts = [junk(rng, rng.randrange(30)) for _ in range(rng.randint(1, 4))]
        sentences = [[damage(rng, t) for _ in range(rng.randint(2, 4))] for t in texts]
        yield f"junk {number}", sentences


def main() -> None:
    """Print the committed cases or, given files, the large comparison."""
    parser = argparse.ArgumentParser(description="Print sacreBLEU's tokens and scores.")
    parser.add_argument(
        "pairs", nargs="*", type=Path, help="TSV files of sentence pairs"
    )
    paths = parser.parse_args().pairs
    if not paths:
        for line in [*LINES, range_edges()]:
            emit_tokens(line)
        for name, sentences in CORPORA.items():
            emit_scores(name, sentences)
        return
    for start in range(0, sys.maxunicode, 256):
        emit_tokens("a".join(["", *characters(start, start + 256), ""]))
    for name, sentences in large_corpora(paths):
        emit_scores(name, sentences)
        for hypothesis, *_ in sentences:
            emit_tokens(hypothesis)


if __name__ == "__main__":
    main()
