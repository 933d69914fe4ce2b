import random
from types import SimpleNamespace
from urllib.error import HTTPError

import pytest
import requests
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI

from tests.serving.conftest import old_translates, serving
from tf_transformer.serving.languages import detect
from tf_transformer.serving.routing import find_route

ZH_EN = {"source": "zh", "target": "en"}
TYPED = "  一二三。六五。\r\n\n- 二四。 https://example.org/a.b"


def post(client, path="/translate", **options):
    answer = requests.post(client.url + path, timeout=120, **options)
    return answer.status_code, answer.json()


def upload(client, name, content, **fields):
    return post(client, "/translate_file", files={"file": (name, content)}, data=fields or ZH_EN)


def test_the_real_clients_work_with_a_key_and_fail_without(client):
    with serving(like=client, keys=["k1", "k2"]) as keyed:
        api = LibreTranslateAPI(keyed.url, "k2")
        assert api.translate("一二三。", "zh", "en") == "three two one."
        assert api.detect("一二三。")[0]["language"] == "zh-Hans"
        assert [each["code"] for each in api.languages()] == ["en", "zh", "zh-Hans", "zh-Hant"]
        deep = LibreTranslator("auto", "en", "k1", custom_url=keyed.url + "/")
        assert deep.translate_batch(["一二三。", "六五。"]) == ["three two one.", "five six."]

        with pytest.raises(HTTPError, match="403"):
            LibreTranslateAPI(keyed.url).translate("一二三。", "zh", "en")
        with pytest.raises(AuthorizationException):
            LibreTranslator("zh", "en", "k", custom_url=keyed.url + "/").translate("一二三。")


@pytest.mark.parametrize("form", ["json", "data", "params", "files"])
@pytest.mark.parametrize("q", [TYPED, [TYPED, "五一。"]], ids=["string", "list"])
def test_every_form_of_request_goes_through_the_pipeline(client, translator, form, q):
    fields = {"q": q, **ZH_EN}
    if form == "files":
        pairs = [*ZH_EN.items(), *(("q", text) for text in ([q] if isinstance(q, str) else q))]
        fields = [(name, (None, value)) for name, value in pairs]
    assert post(client, **{form: fields}) == (200, {"translatedText": translator.translate(q)})


def test_html_and_files_are_translated_as_translator_does(client, translator, tmp_path):
    html = '<p class="a">一<b>二三</b>。</p><script>六五。</script><p>六五。'
    (tmp_path / "in.html").write_text(html, "utf-8")
    translator.translate_file(tmp_path / "in.html", tmp_path / "out.html")
    expected = (tmp_path / "out.html").read_text("utf-8")
    assert expected.endswith("<script>六五。</script><p>five six.")
    answer = post(client, json={"q": html, "source": "auto", "target": "en", "format": "html"})[1]
    assert answer["translatedText"] == expected

    _, answer = upload(client, "../数 字.HTML", html.encode("utf-16"), source="auto", target="en")
    download = requests.get(answer["translatedFileUrl"], timeout=120)
    assert download.content.decode("utf-16") == expected
    disposition = "attachment; filename*=UTF-8''%E6%95%B0%20%E5%AD%97.en.HTML"
    assert download.headers["Content-Disposition"] == disposition
    assert download.headers["Content-Type"] == "application/octet-stream"
    assert client.ask("/download_file/guessed/a.html")[0] == 404


def test_alternatives_are_other_translations(client, translator):
    answer = post(client, json={"q": ["一二三。", ""], "alternatives": 99, **ZH_EN})[1]
    others, none = answer["alternatives"]
    assert (answer["translatedText"], none) == (["three two one.", ""], [])
    assert 1 <= len(set(others) - {"three two one."}) == len(others) <= 3
    assert others == [text for text, _ in translator.alternatives("一二三。", 4)[1:]]


def test_two_models_join_in_a_third_language(client):
    with old_translates(client, "en", "fr"):
        chinese = next(each for each in client.ask("/languages")[1] if each["code"] == "zh-Hans")
        assert chinese["targets"] == ["en", "fr", "zh", "zh-Hans", "zh-Hant"]
        second = post(client, json={"q": "three two one.", "source": "en", "target": "fr"})[1]
        for kind in ("text", "html"):
            both = post(
                client, json={"q": "一二三。", "source": "zh", "target": "fr", "format": kind}
            )
            assert both[1]["translatedText"] == second["translatedText"] != "three two one."


def test_a_direct_model_comes_first_and_then_english():
    def way(source, target, *pairs):
        models = [SimpleNamespace(source=pair[:2], target=pair[3:]) for pair in pairs]
        found = find_route(models, source, target)
        return found and [f"{hop.source}-{hop.target}" for hop in found.hops]

    pairs = "pt-de", "de-fr", "pt-en", "en-fr", "fr-it"
    assert way("pt", "fr", *pairs) == ["pt-en", "en-fr"]
    assert way("pt", "fr", *pairs, "pt-fr") == ["pt-fr"]
    assert way("pt", "it", *pairs) is way("fr", "en", *pairs) is None


@pytest.mark.parametrize("target", ["zt", "zh-Hant", "zh_TW"])
def test_traditional_chinese_is_converted(client, target):
    fields = {"q": '<a title="书" href="书">这里</a>', "format": "html", "source": "zh-CN"}
    answer = post(client, json=fields | {"target": target})[1]
    assert answer == {"translatedText": '<a title="書" href="书">這裡</a>'}
    answer = post(client, json={"q": "书\0书", "source": "zh", "target": target})[1]
    assert answer == {"translatedText": "書\0書"}


def test_each_text_has_its_own_language(client):
    german = "Guten Tag, wie geht es Ihnen heute?"
    texts = ["一二三。", "Thank you.", german]
    answer = post(client, json={"q": texts, "source": "auto", "target": "en"})[1]
    assert answer["translatedText"] == ["three two one.", *texts[1:]]
    assert [each["language"] for each in answer["detectedLanguage"]] == ["zh-Hans", "en", "de"]
    assert "from German (de)" in answer["warnings"][0]
    assert post(client, json={"q": german, "source": "auto", "target": "en"})[0] == 400
    assert post(client, "/detect", json={"q": "我們明天見"})[1][0]["language"] == "zh-Hant"


def test_detection_is_right_on_real_sentences(shared_data):
    header, *rows = (shared_data / "flores200/dev.tsv").read_text("utf-8").splitlines()[:201]
    served = dict.fromkeys(["en", "fr", "zh-Hans"], 1)
    pairs = [pair for row in rows for pair in zip(header.split("\t"), row.split("\t"), strict=True)]
    assert sum(detect(text, served)[0][:2] != code for code, text in pairs) <= len(pairs) / 100


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"q": None}, 400, "Invalid request: missing q parameter"),
        ({"source": ""}, 400, "Invalid request: missing source parameter"),
        ({"target": "ja"}, 400, "ja is not supported"),
        ({"source": "en", "target": "zh"}, 400, "not available as a target language from English"),
        ({"format": "pdf"}, 400, "pdf format is not supported"),
        ({"alternatives": "²"}, 400, "not a number"),
        ({"q": ["a", 1]}, 400, "must be a string"),
        ({"q": "\ud800"}, 400, "surrogate"),
        ({"q": ["a"] * 257}, 400, "at most 256 texts"),
        ({"model": "old"}, 400, "either model"),
        ({"q": "一二。" * 20_000}, 413, "131,072 tokens"),
        ({"q": "<p>一二。" * 20_000, "format": "html"}, 413, "131,072 tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_cause(client, fields, status, cause):
    answer = post(client, json={"q": "一。", **ZH_EN, **fields})
    assert (answer[0], list(answer[1])) == (status, ["error"])
    assert cause in answer[1]["error"]


def test_a_bad_file_gets_its_cause(client):
    assert "file format not supported" in upload(client, "a.docx", b"PK")[1]["error"]
    legacy = "一二三四五六。".encode("gb18030")
    assert upload(client, "a.txt", legacy)[0] == 200
    assert upload(client, "a.txt", legacy, source="auto", target="en")[1]["error"].endswith(
        "as UTF-8"
    )
    assert upload(client, "mine.xlf", b"<xliff")[1]["error"].startswith("mine.xlf")
    assert upload(client, "a.txt", "".join(f"一二{n}。" for n in range(9999)))[0] == 413
    assert (
        "missing file" in post(client, "/translate_file", json={"file": "a", **ZH_EN})[1]["error"]
    )
    for kind in ("multipart/form-data", "multipart/form-data; boundary=b", "text/plain"):
        assert post(client, data=b"--b\r\n\xff=%ff", headers={"Content-Type": kind})[0] == 400


def test_random_requests_never_give_a_500(client):
    generator = random.Random(0)
    odd = ["", "\0", "\ud83c", 0, -1, 1.5, None, True, [], [[]], {"a": 1}, "<b>", "-", "x" * 99]
    good = {"q": "一<i>二。", "source": "auto", "target": "en", "format": "html", "alternatives": 1}
    statuses = set()
    for _ in range(200):
        name = generator.choice([*good, "model", "api_key", "text", "file"])
        path = generator.choice(
            ["/translate"] * 3 + ["/detect", "/translate_file", "/page/explain"]
        )
        fields = {"model": "numbers", "text": "一。"} if "page" in path else good
        statuses.add(post(client, path, json=fields | {name: generator.choice(odd)})[0])
    assert statuses == {200, 400, 404}


def test_what_dialect_and_mastodon_ask_for(client):
    assert client.ask("/spec")[1]["info"]["title"] == "LibreTranslate"
    assert client.ask("/frontend/settings")[1]["keyRequired"] is False
    with serving(like=client, keys=["k1"]) as keyed:
        assert keyed.ask("/frontend/settings")[1]["keyRequired"] is True
    assert "en" in next(e["targets"] for e in client.ask("/languages")[1] if e["code"] == "zh")
    answer = client.ask("/translate", {"q": "一二三。", "source": "AUTO", "target": "en"})[1]
    assert answer["translatedText"] == "three two one."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", '---\ntitle: "一二。\\ud83d\\ude00"\n---\n'),
        ("a.html", '<meta charset="idna"><p>一二。'),
        ("a.html", "<p>一二。&#" + "9" * 5000),
    ],
    ids=["surrogates", "charset", "reference"],
)
def test_an_odd_upload_is_translated(client, name, text):
    fields, file = {"source": "zh", "target": "en"}, {"file": (name, text.encode())}
    answer = requests.post(f"{client.url}/translate_file", fields, files=file, timeout=120)
    assert "two one" in requests.get(answer.json()["translatedFileUrl"], timeout=120).text
