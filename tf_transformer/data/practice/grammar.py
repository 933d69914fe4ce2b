"""The practice corpus: a small vocabulary, and a grammar that generates sentences from it."""

import random
from enum import Enum, auto
from typing import NamedTuple

from tf_transformer.data.formats.reading import Pair


class Phrase(NamedTuple):
    zh: str
    en: str


class Subject(NamedTuple):
    zh: str
    en: str
    third_singular: bool = True


class Activity(NamedTuple):
    zh: str
    en: str
    past: str  # Of the first word.
    places: tuple[Phrase, ...]
    is_skill: bool = False  # 会 means "can" only before something learned.


class Modal(NamedTuple):
    zh: str
    en: str
    is_auxiliary: bool = False  # "Can" and "should" need no "do" and no "to".


class Thing(NamedTuple):
    zh: str
    en: str
    origins: tuple[Phrase, ...]  # What someone did to it, for relative clauses.
    qualities: tuple[Phrase, ...]


def _phrases(text: str) -> tuple[Phrase, ...]:
    return tuple(Phrase(*entry.split(maxsplit=1)) for entry in text.split(", "))


NOTHING = Phrase("", "")

PRONOUNS = (
    Subject("我", "I", third_singular=False),
    Subject("你", "you", third_singular=False),
    Subject("他", "he"),
    Subject("她", "she"),
    Subject("我们", "we", third_singular=False),
    Subject("他们", "they", third_singular=False),
)
NAMES = tuple(Subject(*name) for name in _phrases("汤姆 Tom, 玛丽 Mary, 安娜 Anna, 大卫 David"))
OWNERS = _phrases("我的 my, 你的 your, 他的 his, 她的 her, 汤姆的 Tom's, 玛丽的 Mary's")
RELATIONS = _phrases(
    "朋友 friend, 老师 teacher, 同事 colleague, 邻居 neighbor, 妈妈 mother, 爸爸 father, "
    "儿子 son, 女儿 daughter"
)
STRANGERS = _phrases("男孩 boy, 女孩 girl, 学生 student, 医生 doctor")
CITIES = _phrases("北京 Beijing, 上海 Shanghai, 伦敦 London, 巴黎 Paris")

_HOME, _PARK, _SCHOOL, _LIBRARY, _OFFICE, _GYM, _KITCHEN, _SEA, _CAFE = _phrases(
    "在家 at home, 在公园 in the park, 在学校 at school, 在图书馆 in the library, "
    "在办公室 in the office, 在体育馆 in the gym, 在厨房 in the kitchen, 在海边 at the beach, "
    "在咖啡馆 at the cafe"
)
ACTIVITIES = (
    Activity("跑步", "run", "ran", (_PARK, _SCHOOL, _GYM, _SEA)),
    Activity("游泳", "swim", "swam", (_SCHOOL, _SEA), is_skill=True),
    Activity("跳舞", "dance", "danced", (_HOME, _PARK, _SCHOOL), is_skill=True),
    Activity("唱歌", "sing", "sang", (_HOME, _PARK, _SCHOOL), is_skill=True),
    Activity("做饭", "cook", "cooked", (_HOME, _KITCHEN), is_skill=True),
    Activity("画画", "paint", "painted", (_HOME, _PARK, _SEA), is_skill=True),
    Activity("工作", "work", "worked", (_HOME, _OFFICE, _LIBRARY, _CAFE)),
    Activity("学习", "study", "studied", (_HOME, _SCHOOL, _LIBRARY, _CAFE)),
    Activity("休息", "rest", "rested", (_HOME, _PARK, _OFFICE)),
    Activity("看书", "read", "read", (_HOME, _PARK, _LIBRARY, _CAFE)),
    Activity("喝茶", "drink tea", "drank", (_HOME, _OFFICE, _KITCHEN, _CAFE)),
    Activity("喝咖啡", "drink coffee", "drank", (_HOME, _OFFICE, _KITCHEN, _CAFE)),
    Activity("看电视", "watch TV", "watched", (_HOME, _KITCHEN)),
    Activity("听音乐", "listen to music", "listened", (_HOME, _PARK, _OFFICE)),
    Activity("学中文", "study Chinese", "studied", (_HOME, _SCHOOL, _LIBRARY)),
    Activity("学英语", "study English", "studied", (_HOME, _SCHOOL, _LIBRARY)),
    Activity("打篮球", "play basketball", "played", (_PARK, _SCHOOL, _GYM), is_skill=True),
    Activity("打网球", "play tennis", "played", (_PARK, _SCHOOL, _GYM), is_skill=True),
    Activity("踢足球", "play soccer", "played", (_PARK, _SCHOOL, _SEA), is_skill=True),
    Activity("弹钢琴", "play the piano", "played", (_HOME, _SCHOOL), is_skill=True),
    Activity("下棋", "play chess", "played", (_HOME, _PARK, _CAFE), is_skill=True),
)

LIKE = Modal("喜欢", "like")
CAN = Modal("会", "can", is_auxiliary=True)
SHOULD = Modal("应该", "should", is_auxiliary=True)
NEED = Modal("需要", "need")
INTENTIONS = (Modal("想", "want"), Modal("打算", "plan"), NEED, SHOULD)

COMING_TIMES = _phrases("今天 today, 明天 tomorrow, 今晚 tonight, 下周 next week")
PAST_TIMES = _phrases("昨天 yesterday, 昨晚 last night, 上周 last week")
# 每天不… is not how Chinese says "not every day", so these are never negated.
EVERY_TIMES = _phrases("每天 every day, 每天早上 every morning, 每周 every week")
USUAL_TIMES = _phrases("周末 on weekends, 晚上 in the evening")

_BOUGHT, _WROTE, _MADE, _CHOSE, _PAINTED = _phrases(
    "买 bought, 写 wrote, 做 made, 选 chose, 画 painted"
)
_DEAR, _CHEAP, _BIG, _SMALL, _PRETTY, _LONG, _INTERESTING, _SWEET = _phrases(
    "贵 expensive, 便宜 cheap, 大 big, 小 small, 漂亮 beautiful, 长 long, "
    "有趣 interesting, 甜 sweet"
)
THINGS = (
    Thing("书", "book", (_BOUGHT, _WROTE, _CHOSE), (_DEAR, _CHEAP, _INTERESTING)),
    Thing("故事", "story", (_WROTE, _CHOSE), (_LONG, _INTERESTING)),
    Thing("蛋糕", "cake", (_BOUGHT, _MADE, _CHOSE), (_BIG, _SMALL, _SWEET, _PRETTY)),
    Thing("桌子", "table", (_BOUGHT, _MADE, _CHOSE), (_BIG, _SMALL, _LONG, _DEAR)),
    Thing("房子", "house", (_BOUGHT, _CHOSE), (_BIG, _SMALL, _DEAR, _PRETTY)),
    Thing("自行车", "bicycle", (_BOUGHT, _CHOSE), (_DEAR, _CHEAP, _PRETTY)),
    Thing("画", "picture", (_BOUGHT, _PAINTED), (_DEAR, _BIG, _PRETTY)),
)


# Chinese is subject, time, negation, modal, companion, place, verb, 吗; English is do, subject,
# not, modal, verb, companion, place, time.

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
        for subject in (*PRONOUNS, *NAMES)
        for activity in ACTIVITIES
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
    activity = rng.choice(ACTIVITIES)
    modal = rng.choice(_modals_for(activity))
    return _with_modal(_subject(rng, mood, modal), modal, activity, mood)


def _intention(rng: random.Random, mood: Mood) -> Pair:
    """我明天想在公园跑步: I want to run in the park tomorrow."""
    activity, modal = rng.choice(ACTIVITIES), rng.choice(INTENTIONS)
    subject = _subject(rng, mood, modal)
    time = rng.choice([*COMING_TIMES, NOTHING])
    return _with_modal(subject, modal, activity, mood, time, _setting(rng, subject, activity))


def _liking(rng: random.Random, mood: Mood) -> Pair:
    """她周末喜欢在家看书: She likes to read at home on weekends."""
    activity, subject = rng.choice(ACTIVITIES), _subject(rng, mood)
    time = rng.choice([*USUAL_TIMES, NOTHING])
    return _with_modal(subject, LIKE, activity, mood, time, _setting(rng, subject, activity))


def _habit(rng: random.Random, mood: Mood) -> Pair:
    """他每天在家工作: He works at home every day."""
    activity, subject = rng.choice(ACTIVITIES), _subject(rng, mood)
    time = rng.choice(USUAL_TIMES + (() if mood is Mood.DENIAL else EVERY_TIMES))
    setting = _setting(rng, subject, activity)
    negation = "不" if mood is Mood.DENIAL else ""
    return _sentence(
        [subject.zh, time.zh, negation, setting.zh, activity.zh],
        [_present(subject, activity.en, mood), setting.en, time.en],
        mood,
    )


def _past(rng: random.Random, mood: Mood) -> Pair:
    """你昨天跑步了吗？: Did you run yesterday?"""
    activity, subject = rng.choice(ACTIVITIES), _subject(rng, mood)
    time, setting = rng.choice(PAST_TIMES), _setting(rng, subject, activity)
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
    thing = rng.choice(THINGS)
    if rng.random() < 0.25:
        owner = rng.choice(OWNERS)
        topic = Phrase(owner.zh + thing.zh, f"{owner.en} {thing.en}")
    else:
        maker = rng.choice([*PRONOUNS, *NAMES, _relation(rng)])
        origin, time = rng.choice(thing.origins), rng.choice([*PAST_TIMES, NOTHING, NOTHING])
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
    return [*INTENTIONS, LIKE, *([CAN] if activity.is_skill else [])]


def _subject(rng: random.Random, mood: Mood, modal: Modal | None = None) -> Subject:
    kind = rng.random()
    if kind < 0.55:
        # People ask "Should I run?", but hardly "Do I want to run?".
        about_oneself = mood is not Mood.QUESTION or modal in (SHOULD, NEED)
        return rng.choice([p for p in PRONOUNS if about_oneself or "我" not in p.zh])
    if kind < 0.7:
        return rng.choice(NAMES)
    if kind < 0.9:
        return _relation(rng)
    person, city = rng.choice(STRANGERS), rng.choice(CITIES)
    return Subject(f"住在{city.zh}的那个{person.zh}", f"the {person.en} who lives in {city.en}")


def _relation(rng: random.Random) -> Subject:
    owner, relation = rng.choice(OWNERS), rng.choice(RELATIONS)
    return Subject(owner.zh + relation.zh, f"{owner.en} {relation.en}")


def _setting(rng: random.Random, subject: Subject, activity: Activity) -> Phrase:
    """With whom and where, either of which may be left out."""
    place = rng.choice([*activity.places, NOTHING])
    companion = rng.choice(NAMES)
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
