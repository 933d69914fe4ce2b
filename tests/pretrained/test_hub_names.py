"""A name on the hub as a model, from import to adapting. The hub here is a mock on loopback."""

import hashlib
import http.server
import json
import threading
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from huggingface_hub import constants

from tests.fresh_process import run_python
from tests.pretrained.test_translators import TEXTS
from tests.published_translators import in_french, peer_translations
from tests.tiny import last_validation, no_export, number_pairs, tiny_preset
from tf_transformer import InputError, Translator
from tf_transformer.cli.main import main
from tf_transformer.data.parallel.batching import validation_batches
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.export.bundle import named_arrays
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.saved_model import read_bundle
from tf_transformer.pretrained import load_pretrained
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.training import SmoothedCrossentropy, train
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder

NAME = "some-lab/opus-mt-zh-mul"


class Hub(http.server.BaseHTTPRequestHandler):
    """As for most of OPUS-MT, the main branch has a pickle, and pull requests have safetensors."""

    def do_GET(self):
        path, headers = unquote(urlsplit(self.path).path), {}
        revision, _, name = path.removeprefix(f"/{NAME}/resolve/").rpartition("/")
        if path == f"/api/models/{NAME}/discussions":
            body = json.dumps(self.listing()).encode()
        elif (files := self.server.revisions.get(revision)) is None:
            body = None
            headers["X-Error-Code"] = "RevisionNotFound" if NAME in path else "RepoNotFound"
        elif (body := files.get(name)) is None:
            headers["X-Error-Code"] = "EntryNotFound"
        self.send_response(404 if body is None else 200)
        headers["X-Repo-Commit"] = hashlib.sha1(revision.encode()).hexdigest()
        headers |= {
            "ETag": hashlib.sha1(body or b"").hexdigest(),
            "Content-Length": len(body or ""),
        }
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body or b"") * (self.command == "GET"))

    do_HEAD = do_GET

    def listing(self):
        same = {"title": "", "status": "open", "isPullRequest": True}
        same |= {"repo": {"name": NAME, "type": "model"}, "createdAt": "2024-01-01T00:00:00.000Z"}
        rows = [same | {"num": n, "author": {"name": a}} for n, a in self.server.authors.items()]
        return {"count": len(rows), "start": 0, "discussions": rows}

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, cache):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    weights, other = files.pop("model.safetensors"), {"model.safetensors": b"other weights"}
    files["pytorch_model.bin"] = b"never opened"
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.authors = {3: "a stranger", 2: "SFconvertbot", 1: "SFconvertbot"}
        server.revisions = {
            "main": files,
            "refs/pr/3": files | other,
            "refs/pr/2": files | other | {"pytorch_model.bin": b"since replaced"},
            "refs/pr/1": files | {"model.safetensors": weights},
        }
        server.revisions |= {
            hashlib.sha1(name.encode()).hexdigest(): own for name, own in server.revisions.items()
        }
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr(constants, "ENDPOINT", address)
        patch.setenv("HF_ENDPOINT", address)
        settings = {"CACHE": str(cache / "hub"), "OFFLINE": False, "DISABLE_IMPLICIT_TOKEN": True}
        for name, value in settings.items():
            patch.setattr(constants, f"HF_HUB_{name}", value)
            patch.setenv(f"HF_HUB_{name}", str(value))
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_weights_come_only_from_the_bots_conversion_of_this_pickle(checkpoint, tmp_path):
    with serving(checkpoint("marian"), tmp_path) as hub:
        assert "final_logits_bias" in Checkpoint(NAME).weights()
        del hub.authors[1]
        with pytest.raises(InputError, match=r"never opened.*save_pretrained"):
            Checkpoint(NAME).weights()
        assert load_pretrained(NAME, target="fr", revision="refs/pr/1")[0].num_decoder_layers == 1
        with pytest.raises(InputError, match="has no revision 'v9'"):
            Checkpoint(NAME, "v9")


def test_a_conversion_is_found_past_a_404_and_for_sharded_weights(checkpoint, tmp_path):
    with serving(checkpoint("marian"), tmp_path) as hub:
        del hub.revisions["refs/pr/2"]["pytorch_model.bin"]
        hub.authors = {9: "SFconvertbot", **hub.authors}  # whose branch is gone
        assert "final_logits_bias" in Checkpoint(NAME).weights()
    with serving(checkpoint("marian"), tmp_path / "sharded") as hub:
        for files in hub.revisions.values():
            for name in {"pytorch_model.bin", "model.safetensors"} & files.keys():
                files[f"1-{name}"] = files.pop(name)
                files[f"{name}.index.json"] = json.dumps(
                    {"weight_map": {"a": f"1-{name}"}}
                ).encode()
        assert "final_logits_bias" in Checkpoint(NAME).weights()


def test_a_mistyped_name_or_path_gets_one_line(checkpoint, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    reasons = {"runs/zh": "is not a run folder", "some-lab/none": "the hub does not give it"}
    reasons[str(checkpoint("marian"))] = "convert it with `tf-transformer import`"
    with serving(checkpoint("marian"), tmp_path):
        for name, reason in reasons.items():
            capfd.readouterr()
            assert main(["translate", name, "一"]) == 2
            (line,) = capfd.readouterr().err.splitlines()
            assert reason in line


@pytest.mark.end_to_end
def test_a_name_is_imported_once_translates_offline_and_adapts(
    checkpoint, tmp_path, capfd, monkeypatch
):
    folder = checkpoint("marian")
    expected = peer_translations(folder, TEXTS, "fr")
    with serving(folder, tmp_path):
        assert main(["translate", NAME, "--target", "fr", TEXTS[0]]) == 0
    output, messages = capfd.readouterr()
    assert output == expected[0] + "\n"
    assert "licence: cc-by-nc-4.0, which allows no commercial use" in messages

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    translator = Translator.load(NAME, target="fr")  # which runs its LiteRT form
    assert translator.translate(TEXTS, split=False, raw=True) == expected
    greedy = translator.translate(TEXTS, 1, split=False, raw=True)
    assert greedy == peer_translations(folder, TEXTS, "fr", num_beams=1)
    _, source, target, weights = translator.attention(TEXTS[0])
    assert weights.shape == (1, 2, len(target), len(source))

    code = f"from tf_transformer import Translator; Translator.load({NAME!r}, target='fr').model"
    run_python("-c", code)  # where no importer was loaded

    # A new domain, whose sentences end otherwise.
    pairs = [(zh, in_french(en).replace(".", "!")) for zh, en in number_pairs(300, seed=5)]
    valid = pairs[:20]
    options = {"valid": valid, "preset": "tiny", "steps": 40, "learning_rate": 0.01, "rehearsal": 0}
    with tiny_preset(), no_export():
        train(pairs, tmp_path / "run", start_from=NAME, target="fr", verbose=False, **options)
    start, adapted = (
        read_bundle(find_saved_model(NAME, None, "fr")),
        load_best(RunFolder(tmp_path / "run")),
    )
    assert adapted.manifest.generation == start.manifest.generation
    old, new = named_arrays(start.model), named_arrays(adapted.model)
    changed = {name for name in new if not np.allclose(old[name], new[name])}
    assert changed == {name for name in old if name.endswith("kernel")}
    # The merged model is the one that was validated, and it has learned.
    batches = validation_batches(
        Examples.in_memory(valid, (start.tokenizer, start.output_tokenizer))
    )
    for model in (start.model, adapted.model):
        model.compile(loss=SmoothedCrossentropy(0.1), jit_compile=False)
    before, after = (each.model.evaluate(batches, verbose=0) for each in (start, adapted))
    assert after == pytest.approx(last_validation(tmp_path / "run")["valid_loss"], abs=1e-3)
    assert after < 0.9 * before
