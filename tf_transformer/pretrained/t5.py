"""T5 (Raffel et al. 2020), and version 1.1, on which Flan-T5 is built."""

from sentencepiece import SentencePieceProcessor

from tf_transformer.base import describe_plainly
from tf_transformer.errors import InputError
from tf_transformer.positions import T5Buckets
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.family import (
    Config,
    Family,
    LanguagePair,
    Plan,
    WeightSource,
    activation,
    require,
)
from tf_transformer.pretrained.renumbering import ModelProto, renumber
from tf_transformer.pretrained.tokenizer_files import read_vocabulary
from tf_transformer.text.published import PAD

_NAMES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian"}


def _plan(config: Config, architecture: str) -> Plan:
    if architecture not in ("T5ForConditionalGeneration", "T5WithLMHeadModel"):
        raise InputError(f"{architecture} is not supported: T5ForConditionalGeneration is")
    require(config, decoder_start_token_id=0)
    gated, _, name = config.get("feed_forward_proj", "relu").rpartition("-")
    # The newer key exists because transformers now writes the older one as true for all.
    tied = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    buckets = T5Buckets(
        config.get("relative_attention_num_buckets", 32),
        config.get("relative_attention_max_distance", 128),
    )
    arguments = {
        "input_vocab_size": config["vocab_size"],
        "target_vocab_size": config["vocab_size"],
        "num_layers": config["num_layers"],
        "num_decoder_layers": config.get("num_decoder_layers"),
        "d_model": config["d_model"],
        "num_heads": config["num_heads"],
        "key_dim": config["d_kv"],
        "dff": config["d_ff"],
        "dropout_rate": config.get("dropout_rate", 0.1),
        "norm_first": True,
        "norm": "rms",
        "norm_epsilon": config.get("layer_norm_epsilon", 1e-6),
        "activation": activation("gelu_new" if gated and name == "gelu" else name),
        "gated": bool(gated),
        "use_bias": False,
        "position": describe_plainly(buckets),
        "tie_embeddings": True if tied else "inputs",
        "pad_id": PAD,
    }
    # T5 scales neither embeddings nor dot products. Our layers do, so the weights make up for it.
    # A tied output layer then divides by √d_model, just as T5's does.
    sources: dict[str, str | WeightSource] = {
        "source_embedding": WeightSource("shared", lambda table: table / config["d_model"] ** 0.5),
        "output-kernel": WeightSource("lm_head.weight", otherwise="shared.weight"),
    }
    for stack, kinds in (("encoder", ["self"]), ("decoder", ["self", "cross"])):
        ours, sources[f"{stack}-norm"] = f"{stack}-block_{{n}}", f"{stack}.final_layer_norm"
        for index, kind in enumerate(kinds):
            layer = f"{stack}.block.{{n}}.layer.{index}"
            theirs = f"{layer}.{'SelfAttention' if kind == 'self' else 'EncDecAttention'}"
            sources |= {
                f"{ours}-{kind}_residual-norm": f"{layer}.layer_norm",
                f"{ours}-{kind}_attention-query": WeightSource(
                    f"{theirs}.q", lambda kernel: kernel * config["d_kv"] ** 0.5
                ),
                f"{ours}-{kind}_attention-key": f"{theirs}.k",
                f"{ours}-{kind}_attention-value": f"{theirs}.v",
                f"{ours}-{kind}_attention-output": f"{theirs}.o",
                f"{ours}-{kind}_attention-position": f"{theirs}.relative_attention_bias",
            }
        layer = f"{stack}.block.{{n}}.layer.{len(kinds)}"
        sources |= {
            f"{ours}-feed_forward_residual-norm": f"{layer}.layer_norm",
            f"{ours}-feed_forward-hidden": f"{layer}.DenseReluDense.wi{'_0' if gated else ''}",
            f"{ours}-feed_forward-linear": f"{layer}.DenseReluDense.wi_1",
            f"{ours}-feed_forward-output": f"{layer}.DenseReluDense.wo",
        }
    unused = r"embed_tokens|^lm_head|EncDecAttention\.relative"  # tied copies, and an old mistake
    return Plan("generate", arguments, config.get("n_positions", 512), sources, unused)


def _direction(checkpoint: Checkpoint, source: str | None, target: str | None) -> LanguagePair:
    if source is None or target is None:
        raise InputError("a translator needs both a source and a target")
    names = [_NAMES.get(language, language) for language in (source, target)]
    if not all(name.istitle() for name in names):
        raise InputError(f"the languages must be {', '.join(_NAMES)}, or English names as Dutch")
    old = read_vocabulary(checkpoint, T5)
    if old.lower_case or old.strip_accents or old.form:
        raise InputError("a translator's tokenizer.json can have only SentencePiece's normaliser")
    model, ids = old.sentencepiece_model, {piece: row for row, piece in enumerate(old.pieces)}
    first = [0, old.roles["unknown"], 0, old.roles["last"]]  # its decoder starts from padding
    special, size = [old.pieces[row] for row in old.special], checkpoint.config["vocab_size"]
    (side,) = renumber([ModelProto.FromString(model)], ids, size, first, special, old.added)
    instruction = SentencePieceProcessor(model_proto=model).encode(
        "translate {} to {}:".format(*names)
    )
    return LanguagePair(source, target, side, side, instruction)


T5 = Family("", _plan, "unigram", {"last": "</s>", "unknown": "<unk>"}, direction=_direction)
