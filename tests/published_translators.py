"""Tiny Marian, M2M-100 and NLLB checkpoints, which transformers trains on generated numbers.

Their configs, files and special tokens are laid out as the published ones are.
"""

import io
import json
import random
import warnings

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from tests.checkpoints import peer
from tests.tiny import WORDS, number_pairs

FRENCH = dict(zip(WORDS.values(), ["un", "deux", "trois", "quatre", "cinq", "six"], strict=True))
_LETTERS = "the quick brown fox, jumps (over) a lazy dog's 0123456789 THE café!"
SIZES = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "max_position_embeddings": 128,
    "dropout": 0.0,
}
_M2M = {"scale_embedding": True, "encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}


def in_french(english):
    return " ".join(map(FRENCH.get, english.rstrip(".").split())) + "."


def _learn(path, kind, *sides):
    pairs, model = number_pairs(200, seed=0), io.BytesIO()
    texts = {"zh": [zh for zh, _ in pairs], "en": [en for _, en in pairs]}
    texts["fr"] = [*map(in_french, texts["en"])]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([_LETTERS] * 9 + [text for side in sides for text in texts[side]]),
        model_writer=model,
        model_type=kind,
        vocab_size=110,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(3, processor.vocab_size())]


def _write_vocabulary(path, before, pieces, after=()):
    """In an order of its own, and without one of the pieces that SentencePiece gives."""
    pieces = sorted({*pieces} - {"7"})
    random.Random(0).shuffle(pieces)
    path.write_text(json.dumps({p: n for n, p in enumerate([*before, *pieces, *after])}))
    return str(path)


def _marian(folder, separate):
    transformers, paths = peer(), [folder / "source.spm", folder / "target.spm"]
    source, target = _learn(paths[0], "unigram", "zh"), _learn(paths[1], "unigram", "en", "fr")
    special, codes = ["</s>", "<unk>"], [] if separate else [">>eng<<", ">>fra<<"]
    if separate:  # transformers wants padding at one id on both sides
        special.append("<pad>")
        files = [("vocab.json", source, []), ("target_vocab.json", target, [])]
    else:
        files = [("vocab.json", source + target + codes, ["<pad>"])]
    files = [_write_vocabulary(folder / name, special, *rest) for name, *rest in files]
    languages = {"source_lang": "zho", "target_lang": "eng" if separate else "mul"}
    tokenizer = transformers.MarianTokenizer(
        *map(str, paths), *files, separate_vocabs=separate, **languages
    )
    pad = tokenizer.pad_token_id
    config = transformers.MarianConfig(
        vocab_size=len(tokenizer.encoder),
        decoder_vocab_size=len(tokenizer.decoder),
        share_encoder_decoder_embeddings=not separate,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        **SIZES,
    )
    settings = {"bad_words_ids": [[pad]], "num_beams": 6, "renormalize_logits": not separate}
    return transformers.MarianMTModel, config, tokenizer, settings


def _m2m100(folder, is_nllb):
    transformers, path = peer(), folder / "sentencepiece.bpe.model"
    pieces, special = _learn(path, "bpe", "zh", "en", "fr"), ["<s>", "<pad>", "</s>", "<unk>"]
    if is_nllb:
        proto = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
        path.unlink()
        halves = [(p[:cut], p[cut:]) for p in pieces for cut in range(1, len(p))]
        tokenizer = transformers.NllbTokenizer(
            {piece: index for index, piece in enumerate(special + pieces)},
            [pair for pair in halves if {*pair} <= {*pieces}],
            _spm_precompiled_charsmap=proto.normalizer_spec.precompiled_charsmap,
        )
        size = len(tokenizer) + 2
    else:
        vocabulary = _write_vocabulary(folder / "vocab.json", special, pieces)
        tokenizer = transformers.M2M100Tokenizer(vocabulary, str(path))
        size = tokenizer.vocab_size + 108  # its languages, and rows that no token has
    config = transformers.M2M100Config(vocab_size=size, **SIZES, **_M2M)
    settings = {} if is_nllb else {"num_beams": 5, "early_stopping": True}
    return transformers.M2M100ForConditionalGeneration, config, tokenizer, settings


def encoded(tokenizer, texts, target, answers=None):
    """The inputs of transformers for Chinese texts, and what its `generate` needs besides."""
    kind, options = type(tokenizer).__name__, {}
    if kind == "MarianTokenizer":
        code = {"en": ">>eng<< ", "fr": ">>fra<< "}[target] * (not tokenizer.separate_vocabs)
        texts = [code + text for text in texts]
    else:
        codes = {"zh": "zho_Hans", "en": "eng_Latn", "fr": "fra_Latn"} if "Nllb" in kind else {}
        tokenizer.src_lang, tokenizer.tgt_lang = (codes.get(c, c) for c in ("zh", target))
        token = codes.get(target, f"__{target}__")
        options["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids(token)
    return tokenizer(texts, text_target=answers, padding=True, return_tensors="pt"), options


def train_checkpoint(kind, folder, steps=200):
    """Saves a `"marian"`, `"marian-separate"`, `"m2m100"` or `"nllb"` that half knows the task."""
    peer()
    import torch

    build = _marian if kind.startswith("marian") else _m2m100
    with warnings.catch_warnings(action="ignore"):
        architecture, config, tokenizer, settings = build(
            folder, kind in ("marian-separate", "nllb")
        )
    torch.manual_seed(0)
    config.init_std = 0.1
    model = architecture(config)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(0, 0.5)
    optimizer = torch.optim.Adam(model.parameters(), 6e-3)
    for step in range(steps):
        target = "fr" if step % 2 and kind != "marian-separate" else "en"
        texts, answers = zip(*number_pairs(24, seed=step), strict=True)
        answers = [in_french(text) if target == "fr" else text for text in answers]
        batch, _ = encoded(tokenizer, list(texts), target, answers)
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.generation_config.update(max_length=14, **settings)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text(
        "---\nlicense: cc-by-nc-4.0\n---\nTrained on generated text.\n"
    )


def load_peer(folder):
    transformers = peer()
    with warnings.catch_warnings(action="ignore"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    return model.requires_grad_(False), tokenizer


def peer_translations(folder, texts, target, **options):
    model, tokenizer = load_peer(folder)
    batch, more = encoded(tokenizer, texts, target)
    ids = model.generate(**batch, **more, **options)[:, 1 + len(more) :]
    return [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]
