"""Time CTranslate2 on an exported model: EXPORT SOURCES BEAM DEVICE.

It prints its fastest turn as JSON. Loading is not timed; cutting and joining text is.
"""

import json
import sys
import time
from pathlib import Path

import ctranslate2
import sentencepiece

BATCHES = (256, 512, 1024, 2048)


def main() -> None:
    """Convert the model, and translate in batches of each size."""
    export, sources, beam, device = sys.argv[1:]
    converter = ctranslate2.converters.TransformersConverter(export)
    translator = ctranslate2.Translator(
        converter.convert(export + "-converted"),
        device,
        compute_type="float16" if device == "cuda" else "float32",
    )
    source, target = (
        sentencepiece.SentencePieceProcessor(f"{export}/{side}.spm")
        for side in ("source", "target")
    )
    lines = Path(sources).read_text().removesuffix("\n").split("\n")

    def turn(batch: int) -> dict[str, float]:
        start = time.perf_counter()
        results = translator.translate_batch(
            [[*pieces, "</s>"] for pieces in source.encode(lines, out_type=str)],
            max_batch_size=batch,
            beam_size=int(beam),
        )
        texts = target.decode([result.hypotheses[0] for result in results])
        seconds = time.perf_counter() - start
        words = sum(len(text.split()) for text in texts)
        return {"words": words, "seconds": seconds, "batch": batch}

    turns = [turn(batch) for batch in (BATCHES[-1], *BATCHES)]
    print(json.dumps(min(turns, key=lambda t: t["seconds"])))


if __name__ == "__main__":
    main()
