"""Generates the practice sentences. Statements end in no punctuation; questions in their mark.

Chinese is   subject, time, negation, modal, companion, place, verb, 吗;
English is   do, subject, not, modal, verb, companion, place, time.
"""

import random
from enum import Enum, auto

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.practice import words
from tf_transformer.data.practice.words import NOTHING, Activity, Modal, Phrase, Subject

SHOWCASE = ("我想跑步", "I want to run")
SPLIT_SIZES = {"test": 300, "validation": 300, "train": 12_000}
MOST_ENGLISH_WORDS = 14


class Mood(Enum):
    STATEMENT = auto()
    DENIAL = auto()
    QUESTION = auto()


def generate_splits() -> dict[str, list[Pair]]:
    """The same disjoint splits on every call. `SHOWCASE` is in the test split."""
    rng = random.Random(0)
    # Every shortest statement is there, so that a brief training sees the showcase's neighbours.
    pairs = dict.fromkeys(
        _with_modal(subject, modal, activity, Mood.STATEMENT)
        for subject in (*words.PRONOUNS, *words.NAMES)
        for activity in words.ACTIVITIES
        for modal in _modals_for(activity)
    )
    patterns = [_short, _intention, _liking, _habit, _past, _description]
    while len(pairs) < sum(SPLIT_SIZES.values()):
        (pattern,) = rng.choices(patterns, weights=[5, 4, 1, 2, 2, 2])
        (mood,) = rng.choices(list(Mood), weights=[2, 1, 1])
        pair = pattern(rng, mood)
        if len(pair[1].split()) <= MOST_ENGLISH_WORDS:
            pairs[pair] = None
    del pairs[SHOWCASE]
    remaining = [SHOWCASE, *rng.sample(list(pairs), len(pairs))]
    splits = {}
    for name, size in SPLIT_SIZES.items():
        splits[name], remaining = remaining[:size], remaining[size:]
    return splits


def _short(rng: random.Random, mood: Mood) -> Pair:
    """他不会游泳: He cannot swim."""
    activity = rng.choice(words.ACTIVITIES)
    modal = rng.choice(_modals_for(activity))
    return _with_modal(_subject(rng, mood, modal), modal, activity, mood)


def _intention(rng: random.Random, mood: Mood) -> Pair:
    """我明天想在公园跑步: I want to run in the park tomorrow."""
    activity, modal = rng.choice(words.ACTIVITIES), rng.choice(words.INTENTIONS)
    subject = _subject(rng, mood, modal)
    time = rng.choice([*words.COMING_TIMES, NOTHING])
    return _with_modal(subject, modal, activity, mood, time, _setting(rng, subject, activity))


def _liking(rng: random.Random, mood: Mood) -> Pair:
    """她周末喜欢在家看书: She likes to read at home on weekends."""
    activity, subject = rng.choice(words.ACTIVITIES), _subject(rng, mood)
    time = rng.choice([*words.USUAL_TIMES, NOTHING])
    return _with_modal(subject, words.LIKE, activity, mood, time, _setting(rng, subject, activity))


def _habit(rng: random.Random, mood: Mood) -> Pair:
    """他每天在家工作: He works at home every day."""
    activity, subject = rng.choice(words.ACTIVITIES), _subject(rng, mood)
    time = rng.choice(words.USUAL_TIMES + (() if mood is Mood.DENIAL else words.EVERY_TIMES))
    setting = _setting(rng, subject, activity)
    negation = "不" if mood is Mood.DENIAL else ""
    return _sentence(
        [subject.zh, time.zh, negation, setting.zh, activity.zh],
        [_present(subject, activity.en, mood), setting.en, time.en],
        mood,
    )


def _past(rng: random.Random, mood: Mood) -> Pair:
    """你昨天跑步了吗？: Did you run yesterday?"""
    activity, subject = rng.choice(words.ACTIVITIES), _subject(rng, mood)
    time, setting = rng.choice(words.PAST_TIMES), _setting(rng, subject, activity)
    negation, particle = ("没", "") if mood is Mood.DENIAL else ("", "了")
    if mood is Mood.STATEMENT:
        clause = " ".join([subject.en, activity.past, *activity.en.split()[1:]])
    else:
        clause = _with_auxiliary(subject.en, "did", activity.en, mood)
    return _sentence(
        [subject.zh, time.zh, negation, setting.zh, activity.zh, particle],
        [clause, setting.en, time.en],
        mood,
    )


def _description(rng: random.Random, mood: Mood) -> Pair:
    """我昨天买的书很贵: The book that I bought yesterday is expensive."""
    thing = rng.choice(words.THINGS)
    if rng.random() < 0.25:
        owner = rng.choice(words.OWNERS)
        topic = Phrase(owner.zh + thing.zh, f"{owner.en} {thing.en}")
    else:
        maker = rng.choice([*words.PRONOUNS, *words.NAMES, _relation(rng)])
        origin, time = rng.choice(thing.origins), rng.choice([*words.PAST_TIMES, NOTHING, NOTHING])
        topic = Phrase(
            f"{maker.zh}{time.zh}{origin.zh}的{thing.zh}",
            f"the {thing.en} that {maker.en} {origin.en} {time.en}",
        )
    quality = rng.choice(thing.qualities)
    # A bare adjective needs 很, which then does not mean "very".
    link = {Mood.STATEMENT: "很", Mood.DENIAL: "不", Mood.QUESTION: ""}[mood]
    return _sentence(
        [topic.zh, link, quality.zh], [_with_auxiliary(topic.en, "is", quality.en, mood)], mood
    )


def _modals_for(activity: Activity) -> list[Modal]:
    return [*words.INTENTIONS, words.LIKE, *([words.CAN] if activity.is_skill else [])]


def _subject(rng: random.Random, mood: Mood, modal: Modal | None = None) -> Subject:
    kind = rng.random()
    if kind < 0.55:
        # People ask "Should I run?", but hardly "Do I want to run?".
        about_oneself = mood is not Mood.QUESTION or modal in (words.SHOULD, words.NEED)
        return rng.choice([p for p in words.PRONOUNS if about_oneself or "我" not in p.zh])
    if kind < 0.7:
        return rng.choice(words.NAMES)
    if kind < 0.9:
        return _relation(rng)
    person, city = rng.choice(words.STRANGERS), rng.choice(words.CITIES)
    return Subject(f"住在{city.zh}的那个{person.zh}", f"the {person.en} who lives in {city.en}")


def _relation(rng: random.Random) -> Subject:
    owner, relation = rng.choice(words.OWNERS), rng.choice(words.RELATIONS)
    return Subject(owner.zh + relation.zh, f"{owner.en} {relation.en}")


def _setting(rng: random.Random, subject: Subject, activity: Activity) -> Phrase:
    """With whom and where, either of which may be left out."""
    place = rng.choice([*activity.places, NOTHING])
    companion = rng.choice(words.NAMES)
    if rng.random() < 0.8 or companion.zh in subject.zh:
        return place
    return Phrase(f"和{companion.zh}一起{place.zh}", f"with {companion.en} {place.en}")


def _with_modal(
    subject: Subject,
    modal: Modal,
    activity: Activity,
    mood: Mood,
    time: Phrase = NOTHING,
    setting: Phrase = NOTHING,
) -> Pair:
    if modal.is_auxiliary:
        clause = _with_auxiliary(subject.en, modal.en, activity.en, mood)
    else:
        clause = _present(subject, f"{modal.en} to {activity.en}", mood)
    negation = "不" if mood is Mood.DENIAL else ""
    return _sentence(
        [subject.zh, time.zh, negation, modal.zh, setting.zh, activity.zh],
        [clause, setting.en, time.en],
        mood,
    )


def _present(subject: Subject, predicate: str, mood: Mood) -> str:
    if mood is not Mood.STATEMENT:
        auxiliary = "does" if subject.third_singular else "do"
        return _with_auxiliary(subject.en, auxiliary, predicate, mood)
    verb, _, rest = predicate.partition(" ")
    if subject.third_singular:
        verb = {"study": "studies", "watch": "watches"}.get(verb, verb + "s")
    return f"{subject.en} {verb} {rest}"


def _with_auxiliary(subject: str, auxiliary: str, predicate: str, mood: Mood) -> str:
    if mood is Mood.QUESTION:
        return f"{auxiliary} {subject} {predicate}"
    if mood is Mood.DENIAL:
        auxiliary = "cannot" if auxiliary == "can" else f"{auxiliary} not"
    return f"{subject} {auxiliary} {predicate}"


def _sentence(chinese_parts: list[str], english_parts: list[str], mood: Mood) -> Pair:
    chinese, english = "".join(chinese_parts), " ".join(" ".join(english_parts).split())
    english = english[0].upper() + english[1:]
    return (f"{chinese}吗？", f"{english}?") if mood is Mood.QUESTION else (chinese, english)
