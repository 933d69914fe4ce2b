"""A run's best checkpoint, as a model."""

from dataclasses import replace

from tf_transformer.export.bundle import Bundle, create_model, load_weights
from tf_transformer.text.published import TOKENIZERS
from tf_transformer.training.run_folder.folder import RunFolder


def load_best(run: RunFolder) -> Bundle:
    """The best weights so far, with the run's tokeniser and manifest."""
    manifest = run.read_settings().manifest
    weights, progress = run.checkpoints.read(run.checkpoints.best)
    if "lora_rank" in manifest.model:  # merged, so that the model runs and exports as a plain one
        manifest = replace(
            manifest, model={k: v for k, v in manifest.model.items() if k != "lora_rank"}
        )
        for layer in [n.removesuffix("lora_kernel_a") for n in weights if n.endswith("kernel_a")]:
            change = weights[f"{layer}lora_kernel_a"] @ weights[f"{layer}lora_kernel_b"]
            weights[f"{layer}kernel"] = weights[f"{layer}kernel"] + change
    model = create_model(manifest)
    load_weights(model, weights.__getitem__)
    read = TOKENIZERS[manifest.tokenizer].read
    target = read(run.target_tokenizer_file) if manifest.target_tokenizer else None
    return Bundle(model, read(run.tokenizer_file), replace(manifest, steps=progress.steps), target)
