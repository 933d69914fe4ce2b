"""What the model is shown for typed text, and what becomes of its answer."""

import unicodedata

import numpy as np
import pytest

from tests.fresh_process import run_python
from tests.text.pipeline.fakes import Fake, lexicons
from tf_transformer.errors import InputError
from tf_transformer.text.markup import Verbatim
from tf_transformer.text.pipeline.model import Lexicon, Model, Output
from tf_transformer.text.pipeline.pipeline import Pipeline
from tf_transformer.text.pipeline.typography import Typography


@pytest.mark.parametrize(
    ("name", "typed", "shown"),
    [
        ("en-zh", "I’m “very” hungry.", 'I\'m "very" hungry.'),
        ("en-fr", "This\xa0is \u2009im\xadpor\u200btant\ufeff.", "This is important."),
        ("en-fr", unicodedata.normalize("NFD", "It's a ﬁne café."), "It's a fine café."),
        ("en-zh", "Ｙｅｓ，I have ３ 𝐛𝐨𝐨𝐤𝐬！", "Yes, I have 3 books!"),
        ("en-fr", "PLEASE TELL TOM I'M IN BOSTON.", "Please tell Tom I'm in Boston."),
        ("en-fr", "i think tom is here", "I think Tom is here."),
        ("en-fr", "Open the Front Door", "Open the front door."),
        ("en-fr", "It is NOT true!!!", "It is not true."),
        ("en-fr", "where do you live", "Where do you live?"),
        ("en-fr", "Is Tom Canadian?", "Is Tom Canadian?"),
        ("en-fr", "1. Wait…", "Wait."),
        ("en-fr", "HELLO", "Hello."),
        ("en-fr", "I KNOW XKCDQ.", "I know XKCDQ."),
        ("en-fr", "(a) Use Ctrl+C and/or 5 km.", "Use Tom and/or 5."),
        ("en-fr", "Take 5 \u00b5g or 6 \u03bcg/kg or 7 mcg.", "Take 5 or 6 or 7."),
        ("en-fr", "Use 10 k\u03a9, 54 m², 90 km/h or 4 mmol/L.", "Use 10, 54, 90 or 4."),
        ("en-fr", "\x1b[1;32mThe door is open.\x1b[0m", "The door is open."),
        ("en-fr", "I don&#39;t know Tom&rsquo;s&nbsp;caf&eacute;.", "I don't know Tom's café."),
        ("zh-en", "他在&#20013;&#x56fd;。", "他在中国。"),
        ("zh-en", "&#20013;&#x56fd;。", "中国。"),
        ("zh-en", "我們看著學校。", "我们看着学校。"),
        ("zh-en", "他很著名。", "他很著名。"),
        ("zh-en", "好,走,你呢?", "好，走，你呢？"),
        ("zh-en", "我２：３０到", "我2:30到。"),
        ("zh-en", "你好吗", "你好吗？"),
        ("zh-en", "网站历史", "网站历史"),
        ("zh-en", "多少钱", "多少钱？"),
        ("zh-en", "请给 a@example.org 写信。", "请给汤姆写信。"),
        ("en-fr", "Tom wrote to %s.", "Tom wrote to Mary."),
        ("en-fr", "I have {count}, and {0} new books.", "I have 30, and 15 new books."),
    ],
)
def test_the_model_is_shown_an_ordinary_sentence(name, typed, shown):
    model = Fake(name=name)
    model(typed)
    assert model.asked == [shown]


def test_what_a_model_knows_is_not_normalised_away():
    def normalised(language, pieces, text):
        return Typography(Lexicon(language, pieces, len))(text)

    assert normalised("fr", "’a'", "l'eau") == "l’eau"
    assert normalised("en", 'a"', "«\xa0yes\xa0»") == '"yes"'
    assert normalised("en", 'a"«»', "«yes»") == "«yes»"
    assert normalised("zh", "们們", "我們") == "我們"
    assert normalised("ja", "们", "東京") == "東京"
    assert normalised("fa", "\u200c", "می\u200cروم") == "می\u200cروم"
    assert normalised("en", "ab", "x² ½") == "x² ½"


def test_a_model_of_lower_case_text_gets_no_capitals():
    lexicon = Lexicon("en", ["▁a", "▁dog", "▁runs", "▁."], lambda text: len(text.split()))
    asked = []

    def translate(requests):
        asked.extend(request.text for request in requests)
        return [Output("ein hund rennt .") for _ in requests]

    done = Pipeline(Model(translate, lexicon, lexicon, 40)).translate(
        [["a dog runs ."], ["A dog ."]]
    )
    assert asked == ["a dog runs .", "a dog ."]
    assert done[0].segment == ["ein hund rennt ."]


@pytest.mark.parametrize(
    ("name", "typed", "answer", "right"),
    [
        ("en-fr", "CALL %(name)s NOW!", "Appelle Tom à l'école !", "APPELLE %(name)s À L'ÉCOLE !"),
        ("en-fr", "thank you", "Merci.", "merci"),
        ("en-fr", "Yes&lt;Yes&amp;Yes&#34;Yes", "Oui.", "Oui&lt;Oui&amp;Oui&#34;Oui"),
        ("en-fr", "&#39;Yes&#39;&nbsp;&madeup;", "Oui.", "&#39;Oui&#39;&nbsp;&madeup;"),
        ("en-fr", "Yes &eacute; Yes", "Oui.", "Oui &eacute; Oui"),
        ("en-fr", "here it is", "Voici.", "voici"),
        ("en-fr", "london calls", "Londres appelle.", "Londres appelle"),
        ("fr-en", "lundi je pars", "Monday I leave.", "Monday I leave"),
        ("fr-en", "je pars", "I leave.", "I leave"),
        ("en-fr", "call tom", "Tom appelle.", "Tom appelle"),
        ("zh-en", "我想跑步 ", "I want to run.", "I want to run. "),
        ("zh-en", "我的文件", "My files.", "My files"),
        ("zh-en", "网站历史", "site history", "Site history"),
        ("zh-en", "苹果手机", "iPhone", "iPhone"),
        ("en-zh", "Your name:", "你的名字。", "你的名字："),
        ("en-zh", "Yes. Yes.", "好。", "好。好。"),
        ("zh-en", "好。好。😴好。", "Yes.", "Yes. Yes. 😴 Yes."),
        ("en-fr", "Yes. 😴 Yes 🍕 Yes.", "Oui.", "Oui. 😴 Oui 🍕 Oui."),
        ("en-fr", "Come at 9:45.", "Viens à 9 h 45.", "Viens à 9:45."),
        ("en-fr", "I have 3 books.", "J'ai trois livres.", "J'ai 3 livres."),
        ("en-fr", "Twenty of 385 came.", "20 sur 385 sont venus.", "20 sur 385 sont venus."),
        ("en-zh", "In August 1992.", "在1992年8月。", "在1992年8月。"),
        ("zh-en", "他有1.5万美元。", "He has 15,000 dollars.", "He has 15000 dollars."),
        ("zh-en", "我1992年8月3日来。", "I come on Monday.", "I come on August 3, 1992."),
        ("en-zh", "Zorblat lives in Oslo.", "汤姆住在玛丽。", "Zorblat住在Oslo。"),
        ("en-fr", "He wrote 你好 here.", "Il a écrit Tom ici.", "Il a écrit 你好 ici."),
        ("en-fr", "Give {a} to {b}.", "À Marie, donne Tom.", "À {b}, donne {a}."),
    ],
)
def test_the_answer_is_written_as_the_text_was(name, typed, answer, right):
    assert Fake(lambda _: answer, name)(typed) == right


@pytest.mark.parametrize(
    "wrong", ["85", "trente", "trois cents", "vingt-trois", "3,5", "-3", "3 3"]
)
def test_another_number_is_not_taken_for_the_right_one(wrong):
    answers = {"I have 3 books.": f"J'ai {wrong} chats.", "I have 30 books.": "J'ai 30 livres."}
    assert Fake(answers)("I have 3 books.") == "J'ai 3 livres."


def test_the_last_resort_is_to_translate_around_a_span():
    answers = {"Write to.": "Écris à.", "Now.": "Maintenant."}
    model = Fake(lambda text: answers.get(text, "Non."))
    assert model("Write to a@example.org now.") == "Écris à a@example.org maintenant."


def test_one_who_is_greeted_does_not_become_the_subject():
    answers = {"Hi Tom, come in.": "Salut, Tom entre.", "Hi Mary, come in.": "Salut Marie, entre."}
    assert Fake(answers)("Hi %s, come in.") == "Salut %s, entre."


def test_a_span_keeps_its_quotes_and_gains_no_number():
    name = Verbatim(0)
    model = Fake({"It is Tom.": "C'est Tom à 3 ans.", "It is Mary.": "C'est Marie."})
    assert model.result(["It is '", name, "'."]).segment == ["C'est '", name, "'."]
    assert Fake(lambda _: "Tom vient à 2:30.")("%s comes at half past two.") == "%s vient à 2:30."


def test_a_dropped_clause_is_found():
    answers = {
        "I like green tea, and she drinks water.": "我喜欢茶。",
        "I like green tea.": "我喜欢绿茶。",
        "And she drinks water.": "她喝水。",
    }
    text = next(iter(answers))
    assert Fake(answers, "en-zh")(text) == "我喜欢绿茶，她喝水。"
    assert Fake(answers, "en-zh")(text, split=False) == "我喜欢茶。"


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        (Output("Le vieux chien dort dans la", truncated=True), "was cut at its length limit"),
        ("Le vieux chien dort dort dort dans la maison.", "repeats itself"),
        ("Le chien dort " + "dans la maison " * 4, "repeats itself"),
        ("Chien.", "is far too short"),
        ("", "is far too short"),
        ("Nous nous couchons dans la maison.", None),
    ],
)
def test_output_that_is_not_whole_is_flagged(answer, warning):
    text = "The old dog is sleeping in the house of my friend."
    result = Fake(lambda _: answer).result(text)
    assert result.warnings == [f"the translation of {text!r} {warning}"] * bool(warning)
    assert result.segment


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("I like <b>red</b> apples.", "J'aime les pommes <b>rouges</b>."),
        ("I like <i><b>red</b> apples</i>.", "J'aime <i>les pommes <b>rouges</b></i>."),
        ("<u>I like</u> **red** apples.", "<u>J'aime</u> les pommes **rouges**."),
        ("I like red apples 🍎.", "J'aime les pommes 🍎 rouges."),
    ],
)
def test_tags_follow_attention(typed, right):
    source, target = "I like red apples.", "J'aime les pommes rouges."
    count = lexicons("en-fr")[0].count
    weights = np.zeros((1, 1, count(target), count(source)))
    links = [("I", "J'"), ("like", "aime"), ("apples", "les pommes"), ("red", "rouges"), (".", ".")]

    def tokens(text, word):
        return slice(count(text[: text.index(word)].strip()), count(text.split(word)[0] + word))

    for old, new in links:
        weights[..., tokens(target, new), tokens(source, old)] = 1
    assert Fake({source: target}, align=lambda _: [weights])(typed) == right


def test_without_attention_a_tag_still_follows_its_span():
    model = Fake({"Tom is here.": "Voici donc Tom."})
    assert model("<a>{name}</a> is here.") == "Voici donc <a>{name}</a>."


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("A cart, a CART and a carton.", "A panier, a PANIER and a carton."),
        ("Cart is here.", "Panier is here."),
        ("An apple from Apple.", "An apple from Pomme SA."),
        ("Read the cart’s terms in `cart`.", "Read the CGV in `cart`."),
    ],
)
def test_terms_match_whole_words(typed, right):
    glossary = {"cart": "panier", "Apple": "Pomme SA", "cart's terms": "CGV"}
    assert Fake()(typed, glossary=glossary) == right


def test_a_term_that_the_model_gets_right_costs_no_second_try():
    model = Fake({"Open the door.": "Ouvre la porte."})
    assert model("Open the door.", glossary={"door": "porte"}) == "Ouvre la porte."


@pytest.mark.parametrize("glossary", [["a"], {"a": ""}, {"a": 1}, {"a": "b\nc"}])
def test_a_bad_glossary_is_refused(glossary):
    with pytest.raises(InputError, match="glossary"):
        Fake()("a", glossary=glossary)


def test_a_span_in_the_target_prefix_does_not_come_twice():
    model = Fake(lambda _: "J'ai 385 livres.")
    assert model("I have 385 books.", target_prefix="J'ai 385") == "J'ai 385 livres."


def test_a_repeated_sentence_is_translated_once():
    model = Fake()
    model("Call %s. Call {name}. CALL $USER.")
    assert model.asked == ["Call Tom."]


def test_too_many_spans_are_refused():
    with pytest.raises(InputError, match="split it"):
        Fake()("a 1 " * 70_000)


def test_the_pipeline_needs_no_tensorflow():
    run_python(
        "-c",
        "import sys, tf_transformer.text.pipeline.raw, tf_transformer.text.augmentation\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)",
    )
