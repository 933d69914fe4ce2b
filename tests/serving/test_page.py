import json
import re
import shlex
import shutil
from unittest import mock

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.client import PREDICT
from tests.serving.conftest import holding, old_translates, serving
from tf_transformer.translation.engine import Output

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, client):
    pages, problems = [], []

    def open_page(url=client.url, before=lambda page: None, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: url in sent.url or problems.append(sent.url))
        page.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
        before(page)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(open_page):
    page = open_page(permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("#start")).to_be_visible()
    return page


def typed(page, text, translation):
    page.fill("#text", text)
    expect(page.locator("#translation")).to_have_text(translation)


def shares(page, side):
    cells = page.locator(f"#{side}-words small").all_text_contents()
    return [int(cell.rstrip("%")) for cell in cells]


def test_typing_shows_the_translation_alternatives_and_attention(page, client):
    outputs = client.ask(PREDICT, {"signature_name": "explain", "inputs": "一二三。"})[1]["outputs"]
    page.fill("#text", "一二三。")
    expect(page.locator("#translation")).to_have_text("three two one.")
    expect(page.locator("#hypotheses bdi").nth(1)).to_have_text(outputs["translations"][1])
    expect(page.locator("#hypotheses data").first).to_have_text(f"{outputs['scores'][0]:.2f}")
    expect(page.locator("#target-words span")).to_have_text(["three", "two", "one", ".", "⟨end⟩"])

    weights = np.array(outputs["attention"])[0]  # (heads, target, source)
    end = page.locator("#target-words button").last
    for head, expected in (("mean", weights.mean(0)), ("2", weights[1])):
        page.select_option("#head", label=head)
        end.click()
        assert shares(page, "source")[-1] == round(100 * expected[-1, -1])
        assert sum(shares(page, "source")) == pytest.approx(100, abs=3)
    page.locator("#source-words button").last.hover()
    assert shares(page, "target")[-1] == round(100 * weights[1, -1, -1])


def test_a_paragraph_keeps_its_lines_and_each_sentence_has_its_attention(page):
    for keys in ("一二三。六五。", "Enter", "二四。", "Shift+Enter", "一二。"):
        page.keyboard.press(keys) if keys.isascii() else page.keyboard.insert_text(keys)
    expect(page.locator("#translation span")).to_have_count(4)
    assert page.inner_text("#translation") == "three two one. five six.\nfour two.\ntwo one."
    page.locator("#translation span").nth(2).hover()
    expect(page.locator("#target-words span")).to_have_text(["four", "two", ".", "⟨end⟩"])
    page.click("#copy-translation")
    expect(page.locator("#copy-translation")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#translation")


@pytest.mark.parametrize("way", ["rest", "click", "keys"])
def test_the_chosen_word_outlasts_the_way_to_a_menu(page, way):
    page.clock.install()
    typed(page, "一二三。", "three two one.")
    word = page.locator("#target-words button").nth(2)
    expect(word).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # so that passing takes no time
    if way == "keys":  # past the copy button, the sentence, two menus and the source
        for key in ["Tab"] * 6 + ["ArrowRight"] * 2 + ["Shift+Tab"] * 2:
            page.keyboard.press(key)
        expect(page.locator("#head")).to_be_focused()
    else:
        word.click() if way == "click" else word.hover()
        page.clock.run_for(300)
        page.locator("#source-words button").first.hover()
        page.locator("#head").hover()
    page.select_option("#head", label="2")
    expect(page.locator("[aria-pressed=true] span")).to_have_text("one")


def test_an_input_method_sends_nothing_until_it_commits(page):
    sent = []
    page.on("request", lambda request: request.post_data and sent.append(request.post_data_json))
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": "yi", "selectionStart": 2, "selectionEnd": 2})
    page.dispatch_event("#text", "keydown", {"key": "Enter", "isComposing": True})
    page.wait_for_timeout(500)
    session.send("Input.insertText", {"text": "一二。"})
    expect(page.locator("#translation")).to_have_text("two one.")
    assert {body["text"] for body in sent} == {"一二。"}


@pytest.mark.parametrize("locale", ["en-GB", "zh-TW"])
def test_text_stays_text_and_fits_a_phone(open_page, client, locale):
    page = open_page(viewport={"width": 320, "height": 640}, locale=locale, has_touch=True)
    text = "一二。\n<img src=x onerror=alert(1)>'$(id)\"🍜https://example.org/" + "w" * 60
    page.fill("#text", text)
    expect(page.locator("#translation")).to_contain_text("<img src=x onerror=alert(1)>")
    page.locator("#translation span").first.tap()
    expect(page.locator("#attention")).to_be_visible()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    *command, body = shlex.split(page.text_content("#curl"))
    assert (command, json.loads(body)["q"]) == (["curl", f"{client.url}/translate", "-d"], text)
    answer = client.ask("/translate", body.encode())[1]
    assert answer["translatedText"] == page.text_content("#translation")


def test_it_follows_the_browsers_language_until_it_is_switched(open_page):
    page = open_page(locale="zh-CN")
    page.click("text=试试示例")
    expect(page.locator("#attention")).to_be_visible()
    expect(page.locator("#model option").first).to_have_text("中文 → 英语 (numbers)")
    for words in page.locator("[data-say]:not(#language)").all_text_contents():
        assert re.search("[一-鿿]", words)
    page.click("#language")
    expect(page.locator("#layer option").first).to_have_text("mean")
    page.reload()
    expect(page.locator("#translation-title")).to_have_text("Translation")


def test_swap_and_back_keep_the_model_and_the_text(open_page, client):
    engine = type(client.core.models["old"].servable.translator.engine)
    with old_translates(client, "en", "zh-Hans"), mock.patch.object(engine, "has_attention", False):
        page = open_page()
        typed(page, "一二。", "two one.")
        page.click("#swap")
        page.goto(f"{client.url}/health")
        page.go_back()
        expect(page.locator("#model")).to_have_value("old")
        expect(page.locator("#text")).to_have_value("two one.")
        expect(page.locator("#details-notice")).to_contain_text("No attention to show")


@pytest.fixture
def both_ways(open_page, client):
    with old_translates(client, "en", "zh-Hans"):
        page = open_page()
        expect(page.locator("#start")).to_be_visible()
        yield page


def expect_state(page, model, text):
    expect(page.locator("#model")).to_have_value(model)
    expect(page.locator("#text")).to_have_value(text)


def test_what_was_typed_comes_back_after_a_swap(both_ways):
    page = both_ways
    page.keyboard.insert_text("一二。")
    for undo in (
        lambda: page.keyboard.press("Control+z"),
        lambda: page.click("#swap"),
        page.go_back,
    ):
        page.click("#swap")  # the first time, before the answer has come
        expect_state(page, "old", "two one.")
        undo()
        expect_state(page, "numbers", "一二。")


def test_one_click_corrects_the_direction_and_a_return_keeps_it(both_ways, client):
    page, text = both_ways, "The weather is very nice today."
    page.fill("#text", text)
    expect(page.locator("#message")).to_contain_text("This text looks like English.")
    page.click("text=Translate from English")
    expect_state(page, "old", text)
    page.goto(client.url)
    expect_state(page, "old", text)


def test_the_sentences_are_one_tab_stop_with_arrows_between_them(page):
    typed(page, "一二。三四。六五。", "two one. four three. five six.")
    for key in ("Tab", "Tab", "ArrowRight", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#translation span:focus")).to_have_count(0)
    expect(page.locator("#target-words span").first).to_have_text("four")
    expect(page.locator("#translation [aria-current=true]")).to_have_text("four three.")


def test_on_a_phone_errors_are_in_view_and_in_chinese_and_buttons_are_large(open_page):
    page = open_page(viewport={"width": 320, "height": 568}, locale="zh-CN", has_touch=True)
    expect(page.locator("#start")).to_be_visible()
    files = {
        "a.txt": (b"\x89PNG\0\0\n", "编码"),
        "a.po": (b'msgid "a"\nmsgstr "', "第 2 行"),
        "a.md": (b"The weather is very nice today, and we are all going out. " * 9, "语言"),
        "b.md": (b">" * 99, "嵌套"),
    }
    for name, (data, words) in files.items():
        page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": data})
        expect(page.locator("#file-notice")).to_contain_text(words)
        assert not re.search("[a-z]{2}", page.inner_text("#file-notice"))
    page.fill("#text", "一二。" * 12_000)
    expect(page.locator("#message")).to_contain_text("太长")
    expect(page.locator("#message")).to_be_in_viewport(ratio=0.9)
    assert min(each.bounding_box()["height"] for each in page.locator("button:visible").all()) >= 44


def test_a_file_comes_back_translated(page):
    def choose(name, text):
        with page.expect_file_chooser() as chooser:
            page.click("#upload")
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})

    choose("a.docx", "PK")
    expect(page.locator("#file-notice")).to_contain_text("Only these kinds")
    choose("a.xlf", "<xliff")
    expect(page.locator("#file-notice")).to_contain_text("could not be translated: a.xlf")
    choose("数 #1.md", "> 一二。\n")
    page.wait_for_selector("#file-notice a")
    page.route("**/download_file/**", lambda route: route.fulfill(status=404))  # as when it is old
    with page.expect_download() as download:
        page.click("#file-notice a")
    assert download.value.suggested_filename == "数 #1.en.md"
    assert download.value.path().read_text() == "> two one.\n"


def test_a_cut_or_refused_translation_says_so_in_plain_words(page, client):
    servable = client.core.models["numbers"].servable
    with mock.patch.object(servable, "search", lambda *_, **__: [[Output("two one.", 0, True)]]):
        typed(page, "一二。", "two one.")
    expect(page.locator("#message")).to_contain_text("“一二。” is incomplete")
    expect(page.locator(".doubtful")).to_have_text("two one.")
    typed(page, "一二。" * 12_000, "")
    expect(page.locator("#message")).to_contain_text("too long to translate at once")


def test_an_old_translation_goes_when_the_server_hangs(page, client):
    page.clock.install()
    typed(page, "一二。", "two one.")
    with holding(client):
        typed(page, "六五。", "")
        expect(page.locator("#message")).to_contain_text("Waiting for the server")
        expect(page.locator("#attention")).to_be_hidden()
        page.clock.fast_forward(60_000)
        expect(page.locator("#message")).to_contain_text("does not answer")
    page.click("text=Try again")
    expect(page.locator("#translation")).to_have_text("five six.")


def test_a_model_list_that_fails_can_be_tried_again(open_page):
    page = open_page(before=lambda page: page.route("**/models", lambda r: r.abort(), times=1))
    expect(page.locator("#message")).to_contain_text("list of models did not load")
    page.click("text=Try again")
    typed(page, "一二。", "two one.")


def test_it_asks_for_a_key(open_page, client):
    with serving(like=client, keys=["k1"]) as keyed:
        page = open_page(keyed.url)
        expect(page.locator("#message")).to_contain_text("needs a valid API key")
        page.fill("#key", "k1")
        page.keyboard.press("Enter")
        typed(page, "一二。", "two one.")
        assert "k1" not in page.text_content("#curl")
