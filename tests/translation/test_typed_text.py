"""What the model is shown for typed text, and what becomes of its answer."""

import re
import unicodedata

import numpy as np
import pytest

from tests.fresh_process import run_python
from tests.translation.fakes import Fake, subwords
from tf_transformer.documents.markup import Verbatim
from tf_transformer.errors import InputError
from tf_transformer.translation.arrays import NUMPY
from tf_transformer.translation.engine import Output
from tf_transformer.translation.lexicon import Lexicon
from tf_transformer.translation.pipeline import Pipeline


@pytest.mark.parametrize(
    ("name", "typed", "shown"),
    [
        ("en-zh", "I’m “very” hungry.", 'I\'m "very" hungry.'),
        ("en-fr", "This\xa0is \u2009im\xadpor\u200btant\ufeff.", "This is important."),
        ("en-fr", unicodedata.normalize("NFD", "It's a ﬁne café."), "It's a fine café."),
        ("en-zh", "Ｙｅｓ，I have ３ 𝐛𝐨𝐨𝐤𝐬！", "Yes, I have 3 books!"),
        ("en-fr", "PLEASE TELL TOM I'M IN BOSTON.", "Please tell Tom I'm in Boston."),
        ("en-fr", "i think tom is here", "I think Tom is here"),
        ("en-fr", "Open the Front Door", "Open the front door"),
        ("en-fr", "It is NOT true!!!", "It is not true."),
        ("en-fr", "where do you live", "Where do you live"),
        ("en-fr", "Is Tom Canadian?", "Is Tom Canadian?"),
        ("en-fr", "1. Wait…", "Wait."),
        ("en-fr", "HELLO", "Hello"),
        (
            "en-zh",
            "Ｗｅ ｈａｖｅ ２，７００ ｃａｔｓ．",
            "We have 2,700 cats.",
        ),
        ("en-zh", "TOM HID THE FOX.", "Tom hid the fox."),
        ("en-fr", "I KNOW XKCDQ.", "I know XKCDQ."),
        ("en-fr", "(a) Use Ctrl+C and/or 5 km.", "Use Tom and/or 5 km."),
        ("en-fr", '"Thanks for the gift!"', "Thanks for the gift!"),
        ("en-fr", "(Please wait here.)", "Please wait here."),
        ("zh-en", "「请在这里等。」", "请在这里等。"),
        ("en-fr", "Workers Demand Higher Wages", "Workers demand higher wages"),
        ("en-fr", "Size", "Size"),
        ("en-fr", "Order no. 4471 has arrived.", "Order #4471 has arrived."),
        ("zh-en", "我的书在$HOME。", "我的书在汤姆。"),
        ("zh-en", "请打开notes.txt文件。", "请打开汤姆文件。"),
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
        ("zh-en", "你要多少钱", "你要多少钱？"),
        ("zh-en", "请给 a@example.org 写信。", "请给汤姆写信。"),
        ("en-fr", "%s wrote to %s.", "Tom wrote to Mary."),
        ("en-fr", "I have {count}, and %d new books.", "I have 37, and 24 new books."),
    ],
)
def test_the_model_is_shown_an_ordinary_sentence(name, typed, shown):
    model = Fake(name=name)
    model(typed)
    assert model.asked == [shown]


def test_what_a_model_knows_is_not_normalised_away():
    def normalised(language, pieces, text):
        return Lexicon(language, pieces).normalize(NUMPY, NUMPY.texts([text]))[0]

    assert normalised("fr", "’a'", "l'eau") == "l’eau"
    assert normalised("en", 'a"', "«\xa0yes\xa0»") == '"yes"'
    assert normalised("en", 'a"«»', "«yes»") == "«yes»"
    assert normalised("zh", "们們", "我們") == "我們"
    assert normalised("ja", "们", "東京") == "東京"
    assert normalised("fa", "\u200c", "می\u200cروم") == "می\u200cروم"
    assert normalised("en", "ab", "x² ½") == "x² ½"


def test_a_model_of_lower_case_text_gets_no_capitals():
    lexicon, asked = Lexicon("en", ["▁a", "▁dog", "▁runs", "▁."]), []

    def count(texts):
        return np.array([len(text.split()) for text in texts], int)

    def search(shown):
        asked.extend(shown)
        return NUMPY.texts(["ein hund rennt ."] * 2), np.zeros(2), np.zeros(2, bool)

    pipeline = Pipeline(NUMPY, (lexicon, lexicon), (count, count), has_placeholders=False)
    done = pipeline.translate(NUMPY.texts(["a dog runs .", "A dog ."]), search)
    assert asked == ["a dog runs .", "a dog ."]
    assert done.text[0] == "ein hund rennt ."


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
        ("zh-en", "他有1.5万美元。", "He has 15,000 dollars.", "He has $15,000."),
        ("zh-en", "我1992年8月3日来。", "I come on August 3.", "I come on August 3, 1992."),
        ("en-fr", "I live in Korea.", "J'habite en Corée.", "J'habite en Corée."),
        ("en-zh", "My friend 王伟 is here.", "我的朋友汤姆在这里。", "我的朋友王伟在这里。"),
        ("zh-en", "（请等。）", "Please wait.", "(Please wait.)"),
        ("en-fr", "He wrote 你好 here.", "Il a écrit Tom ici.", "Il a écrit 你好 ici."),
        ("en-fr", "Give {a} to {b}.", "À Marie, donne Tom.", "À {b}, donne {a}."),
    ],
)
def test_the_answer_is_written_as_the_text_was(name, typed, answer, right):
    assert Fake(lambda _: answer, name)(typed) == right


@pytest.mark.parametrize("wrong", ["trente", "trois cents", "vingt-trois", "3 et 3", "3 ou 4"])
def test_another_number_is_not_taken_for_the_right_one(wrong):
    answers = {"I have 3 books.": f"J'ai {wrong} chats.", "I have 37 books.": "J'ai 37 livres."}
    assert Fake(answers)("I have 3 books.") == "J'ai 3 livres."


@pytest.mark.parametrize("wrong", ["85", "3,5", "-3"])
def test_one_wrong_number_gives_way_to_the_right_one(wrong):
    assert Fake({"I have 3 books.": f"J'ai {wrong} livres."})("I have 3 books.") == "J'ai 3 livres."


@pytest.mark.parametrize(
    "typed", ["5 \u00b5g", "6 \u03bcg/kg", "7 mcg", "10 k\u03a9", "54 m²", "90 km/h", "-40°C"]
)
def test_a_unit_stays_with_its_number(typed):
    model = Fake(lambda text: f"Prends {re.search('[0-9]+', text)[0]} mètres.")
    assert model(f"Take {typed}.") == f"Prends {typed}."


def test_a_model_that_knows_placeholders_gets_one_only_for_what_it_lost():
    answers = {
        "Send 5 of 385 books to \x0e.": "Envoie 5 livres à \x0e.",
        "Send 5 of \x01 books to \x0f.": "À \x0f, envoie 5 livres sur \x01.",
    }
    model = Fake(answers, placeholders=True)
    assert model("Send 5 of 385 books to {name}.") == "À {name}, envoie 5 livres sur 385."


def test_a_rare_name_is_copied_but_its_stand_in_does_not_leak():
    answers = {"I met Zorblat.": "我见了。", "I met Tom.": "我见了汤姆。"}
    assert Fake(answers, "en-zh")("I met Zorblat.") == "我见了Zorblat。"
    answers |= {"I met Tom.": "我见了汤姆和玛丽。", "I met": "我见了"}
    assert Fake(answers, "en-zh")("I met Zorblat.") == "我见了Zorblat。"


@pytest.mark.parametrize(
    ("text", "translation"),
    [
        ("The US Navy also said that it was investigating the incident.", "美国海军也说正在调查。"),
        (
            "About a hundred people turned up in German cities such as Berlin and Hamburg.",
            "在柏林和汉堡等德国城市，来了大约一百人。",
        ),
    ],
)
def test_a_name_in_the_script_of_the_target_is_not_lost(text, translation):
    assert Fake({text: translation}, "en-zh", placeholders=True)(text) == translation


def test_the_last_resort_is_to_translate_around_a_span():
    answers = {"Write to": "Écris à", "Now.": "Maintenant."}
    model = Fake(lambda text: answers.get(text, "Non."))
    assert model("Write to a@example.org now.") == "Écris à a@example.org maintenant."


def test_one_who_is_greeted_does_not_become_the_subject():
    answers = {"Hi Tom.": "Salut Tom.", "Come in.": "Entre."}
    assert Fake(answers)("Hi %s, come in.") == "Salut %s, entre."


def test_a_span_keeps_its_quotes_and_gains_no_number():
    name = Verbatim(0)
    model = Fake({"It is Tom.": "C'est Tom à 3 ans.", "It is Zo.": "C'est Zo."})
    assert model.result(["It is '", name, "'."]).segment == ["C'est '", name, "'."]
    assert Fake(lambda _: "Tom vient à 2:30.")("%s comes at half past two.") == "%s vient à 2:30."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("zh-en", "The red door is open, and I have 1,500 cats."),
        ("zh-en", "Hello"),
        ("en-zh", "你好，世界！我們有３本書。 （好）"),
        ("en-fr", "Je ne sais pas où est l’hôtel. C’est très loin\xa0!"),
    ],
)
def test_text_in_the_target_language_passes_through(name, text):
    model = Fake({}, name)
    assert [model(text)] == model.in_graph([text]) == [text]


@pytest.mark.parametrize(
    ("name", "typed", "answer", "right"),
    [
        ("zh-en", "他说I love you了。", "He said Tom.", "He said I love you."),
        ("en-zh", "He said 你好，世界 to me.", "他对我说汤姆。", "他对我说你好，世界。"),
        ("en-fr", "He said “je ne sais pas”.", "Il a dit Tom.", "Il a dit “je ne sais pas”."),
    ],
)
def test_a_run_in_the_target_language_passes_through(name, typed, answer, right):
    model = Fake(lambda _: answer, name)
    assert [model(typed)] == model.in_graph([typed]) == [right]


def test_english_with_french_names_is_still_translated():
    for text in ["Charles de Gaulle visited La Rochelle.", "My son ordered à la carte."]:
        model = Fake()
        model(text)
        assert model.asked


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
        ("", "is just its source"),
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
    count = subwords("en-fr").count
    weights = np.zeros((1, 1, count(target) + 1, count(source) + 1))
    links = [("I", "J'"), ("like", "aime"), ("apples", "les pommes"), ("red", "rouges"), (".", ".")]

    def tokens(text, word):
        return slice(count(text[: text.index(word)].strip()), count(text.split(word)[0] + word))

    for old, new in links:
        weights[..., tokens(target, new), tokens(source, old)] = 1
    assert Fake({source: target}, attention=lambda _: [weights])(typed) == right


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
        Fake()("a %s " * 70_000)


def test_the_pipeline_needs_no_tensorflow():
    run_python(
        "-c",
        "import sys, tf_transformer.translation.translator\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)",
    )
