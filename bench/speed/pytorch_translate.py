"""Time transformers' MarianMT as it translates to given lengths with random weights.

pytorch_serve.py tells how it is driven. Making the padded tensors is not timed.
"""

import math
import sys
import time
from typing import Any

import torch
import torch.fx.experimental._config
import transformers
from pytorch_batches import EOS, Pair, SubBatch
from pytorch_model import Shape
from pytorch_serve import Message, read_job, serve
from pytorch_train import batches_of
from torch import Tensor

# The unknown token also pads and starts, so that the vocabularies need no extra row.
PAD = 1
# Added to a beam's score, this outweighs any other token's.
CERTAIN = 1e4


def marian(shape: Shape) -> Any:
    """Return the MarianMT model of a post-norm shape."""
    settings: dict[str, Any] = {
        "vocab_size": shape.source_vocab,
        "decoder_vocab_size": shape.target_vocab,
        "share_encoder_decoder_embeddings": shape.shared_embedding,
        "d_model": shape.width,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        "encoder_attention_heads": shape.heads,
        "decoder_attention_heads": shape.heads,
        "encoder_ffn_dim": shape.inner,
        "decoder_ffn_dim": shape.inner,
        "activation_function": shape.activation,
        "scale_embedding": True,
        "pad_token_id": PAD,
        "decoder_start_token_id": PAD,
        "eos_token_id": EOS,
        "forced_eos_token_id": None,
        "attn_implementation": "sdpa",
    }
    model: Any = transformers.MarianMTModel(transformers.MarianConfig(**settings))
    # The beam search takes this for the size of the target's vocabulary.
    model.config.vocab_size = shape.target_vocab
    return model.eval()


def compile_decoder(model: Any) -> None:
    """Compile the decoder for any lengths, since generate does not for a beam search.

    The first two steps stay eager: caches of no and of one token would each need a
    graph of their own.
    """
    torch.fx.experimental._config.use_duck_shape = False
    eager = model.model.decoder.forward
    compiled = torch.compile(eager, dynamic=True)

    def forward(**arguments: Any) -> Any:
        early = arguments["past_key_values"].get_seq_length() < 2
        return (eager if early else compiled)(**arguments)

    model.model.decoder.forward = forward


def translate(model: Any, pairs: list[Pair], beam: int) -> float:
    """Translate a batch to its targets' lengths, and return the time that it took."""
    batch, wanted = SubBatch(pairs), [len(t) + 1 for _, t in pairs]
    last_steps = torch.tensor(wanted).repeat_interleave(beam)

    def force_eos(tokens: Tensor, scores: Tensor) -> Tensor:
        scores[:, EOS] = torch.where(last_steps == tokens.size(1), CERTAIN, -math.inf)
        return scores

    start = time.perf_counter()
    with torch.inference_mode():
        outputs = model.generate(
            batch.source,
            attention_mask=batch.source_mask.flatten(1).long(),
            num_beams=beam,
            early_stopping=True,
            use_cache=True,
            max_length=max(wanted) + 1,
            logits_processor=[force_eos],
        )
    seconds = time.perf_counter() - start
    if (lengths := [row.index(EOS) for row in outputs.tolist()]) != wanted:
        sys.exit(f"the translations have {lengths} tokens, and not {wanted}")
    return seconds


def main() -> None:
    """Serve the job that the argument names."""
    job = read_job()
    model = marian(Shape(**job["shape"]))
    if job["compile"]:
        compile_decoder(model)
    # Marian counts its sinusoids as parameters, and its output bias as none.
    count = model.final_logits_bias.numel() + sum(
        parameter.numel()
        for name, parameter in model.named_parameters()
        if "embed_positions" not in name
    )

    def turn(request: Message) -> float:
        return sum(
            translate(model, pairs, job["beam"]) for pairs in batches_of(request)
        )

    serve({"parameters": count}, job["compile"], turn)


if __name__ == "__main__":
    main()
