"""Small random checkpoints that transformers writes, and the hub's real ones."""

import os

import numpy as np
import pytest

WORDS = [
    "who",
    "lives",
    "in",
    "where",
    "does",
    "live",
    "the",
    "film",
    "was",
    "good",
    "bad",
    "and",
    "anna",
    "bob",
    "carl",
    "paris",
    "rome",
    "oslo",
]
LETTERS = "abcdefghijklmnopqrstuvwxyz.,?:0123456789"
_BERT = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": 48,
}
_T5 = {
    "d_model": 16,
    "d_kv": 6,
    "d_ff": 24,
    "num_layers": 2,
    "num_heads": 3,
    "decoder_start_token_id": 0,
}
SIZES = {
    "Bert": _BERT,
    "Roberta": _BERT | {"type_vocab_size": 1},
    "Albert": _BERT | {"embedding_size": 8},
    "Electra": _BERT | {"embedding_size": 8},
    "DistilBert": {
        "dim": 16,
        "n_layers": 2,
        "n_heads": 2,
        "hidden_dim": 24,
        "max_position_embeddings": 48,
    },
    "GPT2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 48},
    "T5": _T5,
    "Bart": {"d_model": 16, "encoder_layers": 2, "decoder_layers": 1, "max_position_embeddings": 48}
    | {f"{stack}_attention_heads": 2 for stack in ("encoder", "decoder")}
    | {f"{stack}_ffn_dim": 24 for stack in ("encoder", "decoder")},
}


def peer():
    """transformers, on one thread, since tests run side by side."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    pytest.importorskip("torch").set_num_threads(1)
    return pytest.importorskip("transformers")


def require_hub(name):
    """Skips unless the hub, or its cache, has this checkpoint. In CI it must."""
    from tf_transformer import InputError
    from tf_transformer.pretrained.checkpoint import Checkpoint

    try:
        return Checkpoint(name)
    except InputError as error:
        if os.environ.get("TF_TRANSFORMER_REQUIRE_HUB"):
            raise
        pytest.skip(f"needs the model hub: {error}")


def small_tokenizer(family):
    """A tokeniser of the family's kind, with a vocabulary that is made up here."""
    transformers = peer()
    if family in ("GPT2", "Roberta", "Bart"):
        from tokenizers.pre_tokenizers import ByteLevel

        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"] if family != "GPT2" else []
        pieces = [*special, *sorted(ByteLevel.alphabet()), "Ġt", "he", "Ġthe", "<|endoftext|>"]
        vocab = {piece: index for index, piece in enumerate(pieces)}
        merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he")]
        return getattr(transformers, f"{family}Tokenizer")(vocab=vocab, merges=merges)
    if family in ("T5", "Albert"):
        special = (
            ["<pad>", "</s>", "<unk>"]
            if family == "T5"
            else ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"]
        )
        pieces = [*special, "▁", *LETTERS, *"EG", *(f"▁{word}" for word in WORDS)]
        options = {"extra_ids": 0} if family == "T5" else {}
        return getattr(transformers, f"{family}Tokenizer")(
            [(piece, -3.0) for piece in pieces], **options
        )
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *WORDS,
        *LETTERS,
        *(f"##{c}" for c in LETTERS),
    ]
    return transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)})


def small_checkpoint(architecture, folder, spread=0.3, **changes):
    """Saves a model whose every weight is drawn, with its tokeniser, and returns both."""
    transformers = peer()
    import torch

    family = next(name for name in SIZES if architecture.startswith(name))
    tokenizer = small_tokenizer(family)
    if family == "GPT2":
        changes |= dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), **SIZES[family] | changes
    )
    torch.manual_seed(0)
    model = getattr(transformers, architecture)(config).eval()
    for name, weight in model.named_parameters():
        is_scale = weight.ndim == 1 and name.endswith("weight")
        weight.data.normal_(float(is_scale), spread)
    getattr(model, "final_logits_bias", torch.zeros(1)).normal_(0, spread)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def largest_difference(ours, theirs, tokenizer, texts):
    """Between the two models' outputs at the real tokens of a padded batch."""
    import torch

    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    kind = type(theirs).__name__
    pairs = () if kind.startswith(("GPT2", "T5", "Bart")) else (texts[::-1],)
    batch = tokenizer(texts, *pairs, padding=True, return_tensors="pt")
    real = batch["attention_mask"].numpy() > 0
    inputs = np.where(real, batch["input_ids"].numpy(), -1)
    if kind.startswith(("T5", "Bart")):
        batch["decoder_input_ids"] = torch.nn.functional.pad(batch["input_ids"][:, :-1], (1, 0))
        inputs = inputs, np.where(real, batch["decoder_input_ids"].numpy(), -1)
    elif kind.startswith("DistilBert"):
        batch.pop("token_type_ids", None)
    elif "token_type_ids" in batch:
        inputs = inputs, batch["token_type_ids"].numpy()
    with torch.no_grad():
        result = theirs(**batch)
    found = np.array(ours(inputs))
    if "start_logits" in result:
        expected, found = np.stack([result.start_logits, result.end_logits], -1), found.mT
    else:
        expected = result[0].numpy().reshape(found.shape)
    return float(np.abs(found - expected)[real if found.ndim == 3 else ...].max())
