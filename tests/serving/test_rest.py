import base64
import gzip
import json
import random
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.json_format import ParseDict
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from tests.serving.client import PREDICT, read, wait_until
from tests.serving.conftest import serving
from tests.tiny import number_pairs
from tf_transformer.export.manifest import Manifest
from tf_transformer.translation.engine import Output

TEXTS, ENGLISH = ["一二三。", "六五。"], ["three two one.", "five six."]


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def beam(text=TEXTS, beam_size=2, length_penalty=1):
    inputs = {"text": text, "beam_size": beam_size, "length_penalty": length_penalty}
    return {"signature_name": "beam", "inputs": inputs}


@pytest.mark.parametrize("path", ["/v1/models/numbers", "/v1/models/numbers/versions/1"])
def test_status_and_metadata_are_tensorflow_servings_messages(client, path):
    fine = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": fine}]}
    assert client.ask(path) == (200, status)
    ParseDict(status, GetModelStatusResponse())

    _, answer = client.ask(f"{path}/metadata")
    assert answer["model_spec"] == {"name": "numbers", "signature_name": "", "version": "1"}
    definitions = answer["metadata"]["signature_def"]
    ParseDict(definitions, SignatureDefMap())
    text = definitions["signature_def"]["serving_default"]["inputs"]["text"]
    assert text["dtype"] == "DT_STRING"
    assert text["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


@pytest.mark.parametrize(
    "instances",
    [TEXTS, [{"text": text} for text in TEXTS], [b64(TEXTS[0].encode()), TEXTS[1]]],
    ids=["plain", "named", "base64"],
)
def test_instances_give_predictions(client, instances):
    path = "/v1/models/numbers/versions/1:predict"
    status, answer = client.ask(path, {"instances": instances, "signature_name": ""})
    assert (status, list(answer)) == (200, ["predictions"])
    assert [row["translation"] for row in answer["predictions"]] == ENGLISH
    assert all(row.keys() == {"translation", "score"} for row in answer["predictions"])


@pytest.mark.parametrize("body", [{"inputs": TEXTS}, {"inputs": {"text": TEXTS}}, beam()])
def test_inputs_give_outputs(client, translator, body):
    status, answer = client.ask(PREDICT, body)
    assert (status, answer["outputs"]["translation"]) == (200, ENGLISH)
    expected = [best[1] for best, *_ in translator.alternatives(TEXTS, 1)]
    np.testing.assert_allclose(answer["outputs"]["score"], expected, atol=1e-4)


def test_explain_gives_the_keras_models_attention(client, translator):
    outputs = client.ask(PREDICT, {"signature_name": "explain", "inputs": TEXTS[0]})[1]["outputs"]
    expected = translator.attention(TEXTS[0])
    assert outputs["translations"][0] == expected.translation
    alternatives = zip(outputs["translations"], outputs["scores"], strict=True)
    assert dict(alternatives) == pytest.approx(dict(translator.alternatives(TEXTS[0], 4)), abs=1e-4)
    assert len(outputs["translations"]) > 1
    assert outputs["scores"] == sorted(outputs["scores"], reverse=True)
    assert "".join(outputs["source"]) == f"▁{TEXTS[0]}</s>"
    np.testing.assert_allclose(outputs["attention"], expected.weights, atol=1e-5)


def test_odd_texts_are_translated(client):
    odd = ["", " ", "\0", "一\0", "\n", "🍜", b64(b"\xff\xfe"), b64(b""), {"b64": "5LiA5Lg"}]
    translations = client.translate(*odd, TEXTS[0])
    assert (translations[:2], translations[-1]) == (["", " "], ENGLISH[0])
    assert client.ask(PREDICT, {"inputs": []}) == (
        200,
        {"outputs": {"score": [], "translation": []}},
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "JSON Parse error"),
        (b'{"instances": ["\xff"]}', "not UTF-8"),
        (b'{"instances": ["a\0"]}', "JSON Parse error"),
        (b"[]", "JSON object"),
        (b"[" * 500_000, "nested"),
        (b'{"instances": ["a"], "x": ' + b"[" * 16 + b"]" * 16 + b"}", "nested more than 16"),
        (b'{"instances": [' + b"9" * 5000 + b"]}", "digits"),
        ({}, "exactly one"),
        ({"instances": ["a"], "inputs": ["a"]}, "exactly one"),
        ({"instances": []}, "at least one"),
        ({"instances": "a"}, "list"),
        ({"instances": ["a", 1]}, "text[1] must be a string"),
        ({"instances": [None]}, "must be a string"),
        ({"instances": [["a"]]}, "must be a string"),
        ({"instances": ["a", {"text": "b"}]}, "instance 0"),
        ({"instances": [{"text": "a", "more": 1}]}, "just the keys text"),
        ({"instances": ["\ud800"]}, "surrogate"),
        ({"instances": [{"b64": "@@@@"}]}, "base64"),
        ({"instances": [{"b64": "é"}]}, "base64"),
        ({"instances": ["a"] * 257}, "at most 256 texts"),
        ({"inputs": "a" * 2001, "signature_name": "explain"}, "2,000 characters"),
        ({"instances": ["a"], "signature_name": 1}, "must be a string"),
        ({"instances": ["a"], "signature_name": "\udfff"}, "not found"),
        ({"instances": ["a"], "signature_name": "beam"}, "use 'inputs'"),
        ({"inputs": "a"}, "must be a list"),
        ({"inputs": {"txt": ["a"]}}, "Missing named input: text"),
        ({"inputs": ["a"], "signature_name": "greedy"}, "must be an object"),
        ({"inputs": "🍜" * 30, "signature_name": "explain"}, "at most 100 tokens"),
        (beam(beam_size=0), "1 to 64"),
        (beam(beam_size=True), "whole number"),
        (beam(beam_size=2**31), "whole number"),
        (beam(length_penalty=-1), "at least 0"),
        (beam(length_penalty=float("nan")), "finite"),
        (beam(length_penalty=10**400), "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_400_and_its_cause(client, body, cause):
    status, answer = client.ask(PREDICT, body)
    assert (status, list(answer)) == (400, ["error"])
    assert cause in answer["error"]


def test_random_requests_never_give_a_500(client):
    generator = random.Random(0)
    leaves = ["一二。", "", "\0", "\ud83c", 0, 3, -1, 1.5, 3e38, None, True, "beam", "explain"]
    keys = ["instances", "inputs", "text", "b64", "signature_name", "beam_size", "length_penalty"]

    def value(depth):
        kind = generator.randrange(3 if depth else 1)
        if kind == 0:
            return generator.choice(leaves)
        items = [value(depth - 1) for _ in range(generator.randrange(3))]
        return items if kind == 1 else {generator.choice(keys): item for item in items}

    bodies = [{generator.choice(keys[:2]): value(3)} for _ in range(200)]
    bodies += [beam(length_penalty=leaf) for leaf in leaves] + [beam([leaf]) for leaf in leaves]
    assert {client.ask(PREDICT, body)[0] for body in bodies} == {200, 400}


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/models/none", 404),
        ("GET", "/v1/models/%ff%00", 404),
        ("GET", "/v1/models/numbers/versions/2/metadata", 404),
        ("POST", "/v1/models/none:predict", 404),
        ("POST", "/v1/models/numbers/labels/stable:predict", 404),
        ("POST", "/v1/models/numbers/versions/7:predict", 404),
        ("POST", "/v1/models/numbers:classify", 400),
        ("GET", "/v1/models/numbers:predict", 400),
        ("GET", "/v1/models/numbers/versions/" + "9" * 5000, 400),
        ("GET", "/page/../app.py", 404),
        ("DELETE", "/v1/models/numbers", 405),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_route_gets_a_json_error(client, method, path, status):
    answer = client.ask(path, method=method)
    assert (answer[0], list(answer[1])) == (status, ["error"])


def test_a_large_body_is_refused_before_it_is_sent_or_once_it_grows(client):
    with client.connect() as connection:
        connection.request("POST", PREDICT, headers={"Content-Length": str(10**12)})
        assert read(connection)[0] == 413
    assert client.ask(PREDICT, b" " * 5_000_000)[0] == 413
    assert client.ask(PREDICT, iter([b" " * 100_000] * 11))[0] == 413  # chunked


def test_a_gzip_body_is_limited_once_it_is_inflated(client):
    def ask(body, encoding="gzip"):
        return client.ask(PREDICT, body, headers={"Content-Encoding": encoding})

    plain = json.dumps({"instances": TEXTS}).encode()
    assert ask(gzip.compress(plain.ljust(1_000_000))) == client.ask(PREDICT, plain)
    assert ask(gzip.compress(plain.ljust(1_000_001)))[0] == 413
    whole = gzip.compress(plain)
    assert {ask(body)[0] for body in (plain, whole[:-3], whole[:10] + b"\xff" * 20)} == {400}
    assert ask(plain, "br")[0] == 415


def test_a_paragraph_is_translated_sentence_by_sentence(client, translator):
    paragraphs = [
        "一二三。六五。\n\n二四。\n",
        "一二，三四，五六，一二，三四，五六。" * 3,
        TEXTS[0],
    ]
    outputs = client.ask(PREDICT, beam(paragraphs, beam_size=4))[1]["outputs"]
    assert outputs["translation"][0] == "three two one. five six.\n\nfour two.\n"
    assert outputs["translation"] == translator.translate(paragraphs)
    assert outputs["translation"] == client.translate(*paragraphs)
    apart = client.ask(PREDICT, beam([*TEXTS, "二四。"], beam_size=4))[1]["outputs"]
    assert outputs["score"][0] == pytest.approx(np.mean(apart["score"]), abs=1e-4)


def test_a_model_of_another_task_than_translation_gets_its_text_whole(client):
    servable = client.core.models["numbers"].servable
    with mock.patch.object(servable.translator, "translates", lambda _: False):
        assert client.translate("一二。三四。") != ["two one. four three."]
        assert "takes 64" in client.ask(PREDICT, beam(["🍜" * 20], beam_size=64))[1]["error"]


def test_every_route_gives_the_translators_answer(client, translator, trained_run):
    texts = ["  一二385三。“六五。”\n四%s一。", "The end.", "一二1万5。"]
    right = translator.translate(texts)
    assert ["385" in right[0], "%s" in right[0], "15,000" in right[2]] == [True] * 3
    assert client.translate(*texts) == right
    assert client.ask("/translate", {"q": texts, "model": "numbers"})[1]["translatedText"] == right
    page = client.ask("/page/translate", {"text": texts[0], "model": "numbers"})[1]
    assert page["translation"] == right[0]
    saved = tf.saved_model.load(str(trained_run / "saved_model/1"))
    assert [text.decode() for text in saved(texts).numpy()] == right


def test_each_task_of_a_model_is_a_direction_whose_prefix_goes_before_each_sentence(
    trained_run, tmp_path
):
    folder = shutil.copytree(trained_run / "saved_model/1", tmp_path / "m")
    replace(Manifest.read(folder), prefixes=["to French:", "shorten:"], longest_source=50).write(
        folder
    )
    with serving(str(folder)) as client:
        servable, seen = client.core.models["m"].servable, []
        servable.warm_ups.clear()

        def echo(requests, options):
            seen.extend(text for text, _ in requests)
            return [[Output(text)] for text, _ in requests]

        with mock.patch.object(servable, "search", echo):
            client.ask(
                "/v1/models/m:predict", {"instances": ["to French: 一。二。", "shorten: 三。四。"]}
            )
            client.ask("/translate", {"q": "五六。\n六五。", "source": "zh", "target": "fr"})
            client.ask("/translate", {"q": "五。六。", "model": "m:shorten:"})
    french = {f"to French: {text}。" for text in ("一", "二", "五六", "六五")}
    assert set(seen) - {"1."} == {*french, "shorten: 三。四。", "shorten: 五。六。"}


def test_the_models_are_listed(client):
    numbers, old = client.ask("/v1/models")[1]["models"]
    assert (numbers["name"], numbers["source"], numbers["versions"]) == ("numbers", "zh", [1])
    assert "explain" in numbers["signatures"]
    assert "explain" not in old["signatures"]


def test_a_body_that_breaks_off_is_no_failure(client):
    dropped = 'tf_transformer_requests_total{code="499"'
    before = client.metric(dropped)
    with socket.create_connection(("127.0.0.1", client.port)) as raw:
        raw.sendall(f"POST {PREDICT} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{{".encode())
    wait_until(lambda: client.metric(dropped) == before + 1)


def test_concurrent_requests_share_batches_and_get_their_own_answers(client, translator):
    sources = [source for source, _ in number_pairs(300, seed=2)]
    expected = translator.translate(sources)
    counts = [f"tf_transformer_batch_size_{part}" for part in ("sum", "count")]
    before = np.array([client.metric(name) for name in counts])
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(lambda n: client.translate(*sources[n : n + 2]), range(0, 300, 2))
        assert [text for answer in answers for text in answer] == expected
    sentences, batches = np.array([client.metric(name) for name in counts]) - before
    assert sentences == 300
    assert batches < 150


def test_health_and_metrics(client):
    client.ask("/v1/models/my-secret:predict", {})
    assert client.ask("/health") == (200, {"status": "ok"})
    text = client.ask("/monitoring/prometheus/metrics")[1]
    families = {family.name: family for family in text_string_to_metric_families(text)}
    assert [sample.value for sample in families["tf_transformer_model_version"].samples] == [1, 1]
    assert "secret" not in text


def test_a_saved_model_of_format_1_is_served(client):
    status, answer = client.ask("/v1/models/old:predict", {"instances": [""]})
    assert (status, answer) == (200, {"predictions": [{"score": 0, "translation": ""}]})
