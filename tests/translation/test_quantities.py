"""A quantity keeps its value, whatever the model makes of it."""

import random
import re
from decimal import Decimal

import pytest
from babel.numbers import parse_decimal

from tests.translation.fakes import Fake
from tf_transformer.translation.number_words import numbers_in_words, spellings

POWERS = {
    "en": {"": 0, "thousand": 3, "million": 6, "billion": 9, "trillion": 12},
    "fr": {"": 0, "million": 6, "millions": 6, "milliard": 9, "milliards": 9},
    "zh": {"": 0, "万": 4, "亿": 8, "万亿": 12},
}
FRAMES = {"en": "We counted {} there.", "zh": "我们数到{}了。", "fr": "Nous comptons {} ici."}


def read_back(text, language):
    """A translation's one number, by Babel's strict parser and none of the package's code."""
    words = "|".join(sorted(POWERS[language], key=len, reverse=True))
    ((digits, word),) = re.findall(rf"(\d(?:[\d.,\u202f]*\d)?)\s?({words})", text)
    return parse_decimal(digits, language, strict=True).scaleb(POWERS[language][word])


def typed_amount(rng, language):
    """An amount as people type it, and its value."""
    size = Decimal(rng.randrange(1, 10 ** rng.randint(1, 3))).scaleb(-rng.choice([0, 0, 1, 2]))
    kind = rng.choice(["plain", "scaled", "scaled", "words", "compound"])
    if kind == "plain":
        value = size * rng.randrange(1, 99_999)
        return f"{value:,f}", value
    if kind == "words":
        value = rng.randrange(11, 999) * 10 ** rng.choice([0, 1, 3, 4, 6])
        return min(spellings(value, language), key=len), value
    if language == "en":
        word, power = rng.choice([*list(POWERS["en"].items())[1:], ("k", 3), ("bn", 9)])
        return f"{size}{' ' * (len(word) > 2)}{word}", size.scaleb(power)
    if kind == "scaled":
        word, power = rng.choice([*list(POWERS["zh"].items())[1:], ("千万", 7), ("千", 3)])
        return f"{size}{word}", size.scaleb(power)
    a, b, c = rng.randrange(1, 99), rng.randrange(1, 10), rng.randrange(1000, 9999)
    return rng.choice(
        [
            (f"{a}万{b}", a * 10**4 + b * 1000),
            (f"{a}万{c}", a * 10**4 + c),
            (f"{a}万{b}千", a * 10**4 + b * 1000),
            (f"{a}亿{c}万", a * 10**8 + c * 10**4),
            (f"{a}亿{b}千万", a * 10**8 + b * 10**7),
        ]
    )


def careless(seed, target):
    """A model that copies a number, changes it, or drops it."""

    def answer(text):
        number = re.search(r"[\d\x01-\x08]+", text)
        choices = [number[0] if number else "", "79318", f"12{list(POWERS[target])[-1]}", ""]
        return FRAMES[target].format(random.Random(f"{seed} {text}").choice(choices))

    return answer


@pytest.mark.parametrize("name", ["en-zh", "en-fr", "zh-en", "zh-fr"])
def test_random_amounts_keep_their_values(name):
    source, target = name.split("-")
    for seed in range(150):
        typed, value = typed_amount(random.Random(seed), source)
        model = Fake(careless(seed, target), name, placeholders=seed % 2 == 1)
        assert read_back(model(FRAMES[source].format(typed)), target) == value, typed


def only_spans(name):
    """A model that gives each placeholder back between two words, and never copies a digit."""
    word = {"fr": "Va", "zh": "走"}.get(name[-2:], "Go")
    return Fake(
        lambda text: " ".join([word, *re.findall("[\x01-\x15]", text), word]),
        name,
        placeholders=True,
    )


IN_DIGITS = [
    ("en-zh", "12 million", "1200万"),
    ("en-zh", "$3.5 million", "350万美元"),
    ("en-zh", "$50k", "5万美元"),
    ("en-zh", "$5M", "500万美元"),
    ("en-zh", "£2bn", "20亿英镑"),
    ("en-zh", "$3tn", "3万亿美元"),
    ("en-zh", "€1.2 Bln", "12亿欧元"),
    ("en-zh", "–3°C", "–3°C"),
    *[("en-zh", f"$5 {thing}", "5美元") for thing in ("T-shirts", "t shirts", "B-movies")],
    ("en-zh", "$5 M&Ms", "5美元 M&Ms"),
    ("en-zh", "HK$2 million", "HK$200万"),
    ("en-zh", "3 to 5 million", "300万 500万"),
    ("en-zh", "500 to 2 million", "500 200万"),
    ("en-zh", "$50 to $10k", "50美元 1万美元"),
    ("en-zh", "between 0.5 and 12 million", "50万 1200万"),
    ("en-zh", "room 5 and 7 million", "5 700万"),
    ("en-zh", "7pm", "晚上7点"),
    ("en-zh", "9:30 p.m.", "晚上9:30"),
    ("en-zh", "22nd", "第22"),
    ("en-fr", "2 trillion", "2\u202f000 milliards"),
    ("en-fr", "€1.5 million", "1,5 million d’euros"),
    ("en-fr", "1,500 mg", "1\u202f500 mg"),
    ("en-fr", "1,500-2,000", "1\u202f500 2\u202f000"),
    ("en-fr", "$1,249.50", "1\u202f249,50\xa0$"),
    ("en-fr", "-4.5°C", "-4,5°C"),
    ("en-fr", "12 am", "00:00"),
    ("en-fr", "12:15 pm", "12:15"),
    ("en-fr", "1st", "1er"),
    ("zh-en", "1万5", "15,000"),
    ("zh-en", "1亿2000万元", "120 million yuan"),
    ("zh-en", "3千5百万", "35 million"),
    ("zh-en", "32亿美元", "$3.2 billion"),
    ("zh-en", "3到5万", "30,000 50,000"),
    ("zh-en", "9点半", "9:30"),
    ("zh-en", "下午3点5分", "3:05 PM"),
    ("zh-en", "晚上12点", "12 AM"),
    ("zh-en", "20世纪80年代", "1980"),
    ("zh-en", "第22", "22nd"),
    ("zh-en", "第113", "113th"),
    ("zh-en", "1992年8月3日", "August 3, 1992"),
    ("zh-fr", "8月3日", "3 août"),
    ("en-de", "2.5 billion", "2,5 Milliarden"),
    ("en-ko", "386 million", "3.86억"),
    ("en-ru", "5 million", "5\xa0000\xa0000"),
    *[
        ("en-fr", typed, typed)
        for typed in ["555-0142", "+33 6 12 34 56 78", "(555) 123-4567", "1.2.3", "799318", "007"]
    ],
    ("en-fr", "version 2.10", "2.10"),
    ("en-fr", "Java 3.11", "Java 3.11"),
    ("en-fr", "MM/DD/YYYY", "MM/DD/YYYY"),
]
IN_WORDS = [
    ("en-zh", "seventy-five", "75"),
    ("en-fr", "three hundred thousand", "300\u202f000"),
    ("en-zh", "two hundred and three hundred", "200 300"),
    ("en-zh", "three to five million", "300万 500万"),
    ("zh-en", "三十万", "300,000"),
    ("zh-en", "两万块钱", "20,000 yuan"),
    ("zh-en", "3成", "30%"),
    ("zh-en", "七成半", "75%"),
    ("zh-en", "打8折", "20%"),
    ("zh-en", "八五折", "15%"),
]


def between_words(text):
    return re.fullmatch(r"(?:Go|Va|走) ?(.*?) ?(?:Go|Va|走)", text)[1]


@pytest.mark.parametrize(("name", "typed", "written"), IN_DIGITS + IN_WORDS)
def test_a_quantity_is_written_as_the_target_language_writes_it(name, typed, written):
    assert between_words(only_spans(name)(FRAMES[name[:2]].format(typed))) == written


def test_a_capital_that_begins_a_sentence_makes_no_version_of_an_amount():
    assert "2,5" in only_spans("en-fr")("Add 2.5 cups of water.")


@pytest.mark.parametrize("name", ["en-zh", "en-fr", "zh-en", "zh-fr"])
def test_a_graph_writes_quantities_in_digits_in_the_same_way(name):
    cases = [(FRAMES[name[:2]].format(old), new) for own, old, new in IN_DIGITS if own == name]
    found = only_spans(name).in_graph([text for text, _ in cases])
    assert list(map(between_words, found)) == [written for _, written in cases]


@pytest.mark.parametrize(
    ("name", "typed", "answer", "right"),
    [
        ("en-zh", "It has 12 million people.", "它有12万人。", "它有1200万人。"),
        ("en-zh", "He earns $50k.", "他赚$50克。", "他赚5万美元。"),
        ("en-zh", "We need 7bn.", "我们需要7亿美元。", "我们需要70亿。"),
        ("en-zh", "We need 7bn dollars.", "我们需要7亿美元。", "我们需要70亿美元。"),
        ("en-zh", "It is her 22nd book.", "这是她的 22nd 本书。", "这是她的第22本书。"),
        ("en-zh", "It has 5 million or 6 million.", "有500万-600万。", "有500万-600万。"),
        ("en-fr", "It fell to £5.", "Il tombe à \ufffd5.", "Il tombe à 5\xa0£."),
        ("en-zh", "Come at 7pm.", "早上七点来。", "晚上7点来。"),
        ("en-zh", "It is August 8.", "是8月8日。", "是8月8日。"),
        (
            "en-fr",
            "It costs 799318 dollars.",
            "Ça coûte 79318 dollars.",
            "Ça coûte 799318 dollars.",
        ),
        *(
            ("en-fr", "It is her 22nd book.", f"C'est son 22{end} livre.", "C'est son 22e livre.")
            for end in ("e", "ème", "ième", "eme", "edd", "xyz", "nd")
        ),
        ("en-fr", "It is her 22nd novel.", "C'est son 22roman.", "C'est son 22e roman."),
        ("en-fr", "It is her 22nd book.", "C'est son 22 livre.", "C'est son 22e livre."),
        ("en-fr", "At the 11th hour.", "À la 11 heure.", "À la 11e heure."),
        ("en-zh", "He ran the 12th mile.", "他跑了第12英里。", "他跑了第12英里。"),
        ("en-zh", "Read my 3rd point.", "请读我的第3点。", "请读我的第3点。"),
        ("zh-en", "他在第12英里停下。", "He quit at the 12 mile.", "He quit at the 12th mile."),
        ("zh-en", "他在第12公里停下。", "He quit at the 12th km.", "He quit at the 12th km."),
        ("zh-en", "他在第12公里停下。", "He quit at the 12 km.", "He quit at the 12th km."),
        ("zh-en", "票价是¥100元。", "The fare is 100 yuan.", "The fare is ¥100."),
        ("zh-en", "它值$5万美元。", "It is worth $50,000.", "It is worth $50,000."),
        ("zh-en", "票价是HK$25元。", "The fare is $25.", "The fare is HK$25."),
        ("en-fr", "Walk 5 km.", "Marche 5 kilomètres.", "Marche 5 km."),
        ("en-fr", "Walk 5 metres.", "Marche 5 mètres.", "Marche 5 mètres."),
        ("en-fr", "He is thirty.", "Il a trente ans.", "Il a trente ans."),
        ("en-fr", "It is 1 or 2.", "C'est 2 ou 1.", "C'est 2 ou 1."),
        ("zh-en", "它值14亿美元。", "It is worth $10 billions.", "It is worth $1.4 billion."),
        ("zh-en", "他住在第22层。", "He is on the 22th floor.", "He is on the 22nd floor."),
        ("zh-en", "我们晚上7点见。", "See you at 7 p.m.", "See you at 7 PM."),
        ("zh-en", "我1992年8月3日来。", "I come on August 5th.", "I come on August 3, 1992."),
    ],
)
def test_the_models_own_wording_stays_around_the_right_value(name, typed, answer, right):
    model = Fake(lambda _: answer, name)
    assert (model(typed), len(model.asked)) == (right, 1)


def test_a_small_model_is_not_shown_the_parts_of_an_amount_that_it_would_garble():
    model = Fake(lambda _: "Il passe de 2 milliards à 5.", "en-fr")
    assert model("It went from £2bn to €5.") == "Il passe de 2 milliards de livres à 5\xa0€."
    assert model.asked == ["It went from 2 billion to 5."]


@pytest.mark.parametrize("language", "ar de es fi hi ja ko pt ru sw ta th tr".split())  # noqa: SIM905
def test_any_language_keeps_the_digits_of_each_kind_of_quantity(language):
    english, chinese = "At 7:35 pm, 22nd, 1,249.5% of $386 million.", "1992年8月23日有5万7000人。"
    for name, text, digits in [
        (f"en-{language}", english, ["35", "22", "12495", "386"]),
        (f"zh-{language}", chinese, ["1992", "23", "57"]),
        (f"{language}-en", "Tom 走 иди اذهب जा ไป 가 4711 ok.", ["4711"]),
    ]:
        found = re.sub(r"\D", "", Fake(lambda _: "Ok.", name)(text))
        assert all(each in found for each in digits), name


@pytest.mark.parametrize("language", ["en", "fr", "zh"])
def test_numbers_that_cldr_spells_are_read_back(language):
    rng = random.Random(0)
    for value in (rng.randrange(2, 10 ** rng.randint(1, 9)) for _ in range(300)):
        for text in spellings(value, language):
            assert [each.value for each in numbers_in_words(text, language, strict=False)] == [
                value
            ]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        *[("en", each) for each in ["several hundred", "half a million", "nineteen eighty"]],
        *[("zh", each) for each in ["千万", "万一", "十几万", "三四十", "十二月", "百姓"]],
    ],
)
def test_what_is_vague_or_an_idiom_is_left_to_the_model(language, text):
    assert [each for each in numbers_in_words(text, language) if each.value > 10] == []
