import json
import shlex
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.client import PREDICT

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, client):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: sent.url.startswith(client.url) or problems.append(sent.url))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    page.goto(client.url)
    expect(page.locator("#curl")).to_contain_text("numbers:predict")
    yield page
    page.close()
    assert problems == []


def shares(page, side):
    cells = page.locator(f"#{side}-words small").all_text_contents()
    return [int(cell.rstrip("%")) for cell in cells]


def test_typing_shows_the_translation_alternatives_and_attention(page, client):
    outputs = client.ask(PREDICT, {"signature_name": "explain", "inputs": "一二三。"})[1]["outputs"]
    page.fill("#text", "一二三。")
    expect(page.locator("#translation")).to_have_text("three two one.")
    expect(page.locator("#hypotheses bdi")).to_have_text(outputs["translations"])
    expect(page.locator("#hypotheses data")).to_have_text([f"{s:.2f}" for s in outputs["scores"]])
    expect(page.locator("#target-words span")).to_have_text(["three", "two", "one", ".", "⟨end⟩"])

    weights = np.array(outputs["attention"])[0]  # (heads, target, source)
    end = page.locator("#target-words button").last
    for head, expected in (("mean", weights.mean(0)), ("2", weights[1])):
        page.select_option("#head", label=head)
        end.hover()
        assert shares(page, "source")[-1] == round(100 * expected[-1, -1])
        assert sum(shares(page, "source")) == pytest.approx(100, abs=3)
    page.locator("#source-words button").last.hover()
    assert shares(page, "target")[-1] == round(100 * weights[1, -1, -1])


def test_the_keyboard_reaches_every_word(page):
    page.keyboard.type("一二三。\n")
    expect(page.locator("#translation")).to_have_text("three two one.")
    for key in ["Tab"] * 4 + ["ArrowRight"] * 2:  # layer, head, the source, the translation
        page.keyboard.press(key)
    expect(page.locator("[aria-pressed=true] span")).to_have_text("one")


def test_an_input_method_sends_nothing_until_it_commits(page):
    sent = []
    page.on("request", lambda request: sent.append(request.post_data_json["inputs"]))
    session = page.context.new_cdp_session(page)
    session.send("Input.imeSetComposition", {"text": "yi", "selectionStart": 2, "selectionEnd": 2})
    page.dispatch_event("#text", "keydown", {"key": "Enter", "isComposing": True})
    page.wait_for_timeout(500)
    session.send("Input.insertText", {"text": "一二。"})
    expect(page.locator("#translation")).to_have_text("two one.")
    assert sent == ["一二。"]


def test_text_stays_text_and_fits_a_phone(page, client):
    text = "<img src=x onerror=alert(1)>'$(id)\"🍜" + "w" * 30
    page.set_viewport_size({"width": 320, "height": 640})
    page.fill("#text", text)
    expect(page.locator("#attention")).to_be_visible()
    words = page.locator("#source-words span").all_text_contents()
    assert "".join(words) == text.replace(" ", "") + "⟨end⟩"
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    *command, body = shlex.split(page.text_content("#curl"))
    assert command == ["curl", client.url + PREDICT, "-d"]
    assert json.loads(body) == {"instances": [text]}


def test_the_page_says_what_it_cannot_show(page):
    page.fill("#text", "a" * 2001)
    expect(page.locator("#message")).to_contain_text("more than 2,000 characters")
    page.select_option("#model", "old")
    page.fill("#text", "一二。")
    expect(page.locator("#message")).to_contain_text("no explain signature")
    expect(page.locator("#translation")).not_to_be_empty()
    expect(page.locator("#attention")).to_be_hidden()
