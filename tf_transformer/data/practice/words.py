"""The practice grammar's vocabulary, and which words go together."""

from typing import NamedTuple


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
