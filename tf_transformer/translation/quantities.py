"""Quantities: each is read whole, and written as the target language writes it, by CLDR's formats.

An amount such as "$3.5 million" has a core, "3.5 million", and may have an affix before or after
it. Its key is the digits of its value, by which it is known again in a translation. What is not
plainly an amount, a time or a date stays as it was typed, as a telephone number does.
"""

from datetime import date, time
from functools import cached_property

from babel import Locale, dates, numbers, units

from tf_transformer.translation.arrays import Array, Arrays, Rule, any_of
from tf_transformer.translation.languages import is_unspaced, locale_of
from tf_transformer.translation.number_words import (
    CHINESE_NUMERAL,
    scale_words,
    small_numbers,
    spellings,
)
from tf_transformer.translation.spans import CUT, GUARD

_GAP = "[ \xa0\u202f]"
_SPACED_GROUPS = rf"\d{{1,3}}(?:{_GAP}\d{{3}})+\b(?:[.,]\d+)?"
_DECIMAL = rf"(?:{_SPACED_GROUPS}|\d+(?:{GUARD}?[.,]\d+)*)"
_TELEPHONE = r"\B\+\d+(?:[ -]\(?\d+\)?)+\d|\(\d{2,4}\) ?\d{3,4}[ -]\d{4}|\b0\d+(?: \d{2,4}){2,}"
_DIGITS = rf"(?:{_SPACED_GROUPS}|\p{{Nd}}+(?:(?:{GUARD}?[.,]|[:/–-])\p{{Nd}}+)*)"
_SIGN = r"\B[-−–+±#]"
# Symbols of units that are not also words. Micro and ohm each have two code points.
_SYMBOL = (
    "(?:[kmM]?[\u03a9\u2126]|[kcmn]?m[²³]|(?:[\u00b5\u03bc][A-Za-z]{1,3}|[kcmn]?m|(?:k|mc?)?g"
    r"|[mcd]l|[mn]s|m?mol|kcal|[KMGT]B|[kMG]?Hz|px)\b)"
)
_UNIT = rf"[%‰℃℉㎡]|°[CF]?|\p{{Sc}}|{_SYMBOL}(?:/(?:{_SYMBOL}|[hslL]\b))?"
_CURRENCY = rf"(?:{_SIGN}|\b[A-Z]{{1,3}})?\p{{Sc}}"
_CURRENCIES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}
_CHINESE_CURRENCIES = {"美元": "$", "欧元": "€", "英镑": "£"}
_CHINESE_MONEY = {"元": "yuan", "块钱": "yuan", "元人民币": "yuan", "日元": "yen"}
_CHINESE_UNITS = {**_CHINESE_MONEY, "公里": "km", "公斤": "kg"}
_OF = {"fr": " de ", "es": " de ", "pt": " de ", "it": " di "}  # 3 millions de dollars
# A model may spell out a unit, or put another in its place.
_UNITS = """kilometer meter centimeter millimeter mile kilogram gram milligram pound liter
    milliliter celsius fahrenheit angle-degree kilometer-per-hour square-meter square-kilometer
    percent"""
_OTHER_NAMES = "元 块钱 块 千米 公斤 度 点钟 点 o'clock h heure heures Uhr yuan yen RMB"
_ORDINAL = r"(?:st|nd|rd|th)\b"
# An ordinal is first written with "th", and these give it its ending.
_ORDINAL_ENDINGS: dict[str | None, list[Rule]] = {
    "en": [
        (rf"((?:\b|[02-9]){n})th\b", rf"\1{end}") for n, end in enumerate(("st", "nd", "rd"), 1)
    ],
    "fr": [(r"\b1th\b", "1er"), (r"(\d)th\b", r"\1e")],
    "de": [(r"(\d)th\b", r"\1.")],
    **{language: [(r"(\d)th\b", r"\1º")] for language in ("es", "pt", "it")},
    **{
        language: [
            (r"(\d+th) (\p{Han})", r"\1\2"),
            (r"(\d+)th(世纪|周年|日|号)", r"\1\2"),
            (r"(?:(\p{Han}) )?([\d,]*\d)th", r"\1第\2"),
        ]
        for language in ("zh", "ja")
    },
}

_AM_PM = r"(?i:[ap]m\b|[ap]\. ?m\b\.?)"
_MORNING, _AFTERNOON = ("am", "凌晨", "早上", "早晨", "清晨", "上午"), ("pm", "下午", "傍晚")
_CHINESE_PERIOD = any_of([*_MORNING[1:], *_AFTERNOON[1:], "中午", "晚上"])
_HOUR = r"(?:2[0-3]|[01]?\d)"
_TIME = rf"{_CHINESE_PERIOD} ?{_HOUR}(?::[0-5]\d|[点时]钟?)|\b{_HOUR}(?:[:.][0-5]\d)? ?{_AM_PM}"
_CHINESE_DATE = r"(?:[12]\d{3} ?年 ?)?(?:1[0-2]|0?[1-9]) ?月份?(?: ?[0-3]?\d ?[日号])?"
_VERSION_WORD = r"(?i:version|release|section|chapter|figure|table|step|rule|article)|版本号?是?"
# These have a capital only because they begin the sentence, unlike "Python" before 3.11.
_BEFORE_AN_AMOUNT = """About After Almost Around At By Every For From In Just Nearly Only Over Some
    The Under With Add Allow Cut Give Mix Pay Pour Put Take Use Wait"""


class Notation:
    """How a language writes amounts. Without CLDR's data for it, digits are only digits."""

    def __init__(self, ops: Arrays, locale: Locale | None) -> None:
        self._ops, self.locale = ops, locale
        self.language = locale.language if locale else None
        self.group = numbers.get_group_symbol(locale) if locale else ","
        self.decimal = numbers.get_decimal_symbol(locale) if locale else "."
        self.scales = dict(scale_words(self.language))
        if is_unspaced(self.language):
            pairs = [(first, last) for first in "十百千万" for last in "万亿"]
            self.scales |= {a + b: self.scales[a] + self.scales[b] for a, b in pairs}
            del self.scales["十"]
            self.scale = f"(?: ?{any_of(self.scales)}|k\\b)"
            self.scaled = rf"(?:{_DECIMAL}{self.scale})+(?:\d{{1,4}}\b)?"
        else:
            self.scales |= {"bn": 9, "mn": 6} if locale else {}
            if self.language == "en":  # models write "2 billions"
                self.scales |= {f"{word}s": power for word, power in scale_words("en").items()}
            # To \b, a letter with an accent is the end of a word, as in "millón".
            self.scale = rf"(?:[ \xa0-]?(?i:{any_of(self.scales)})\b|k\b)"
            self.scaled = rf"{_DECIMAL}{self.scale}+" if locale else any_of([])
        self.scales["k"] = 3
        self.core = rf"{_TELEPHONE}|(?:{_SIGN})?(?:{self.scaled}|{_DIGITS})"

    @cached_property
    def rules(self) -> list[Rule]:
        """Rewrites that make each quantity one match of the patterns, with its value in it."""
        # The first end of "3 to 5 million" is in millions too, unless it is the greater.
        fraction, to = r"(?:[.,]\d+)?", r"(?: ?[-–~到至] ?| (?:to|or|and|à|et) )\p{Sc}?"
        rising = "|".join(
            rf"{digit}\d{{{more}}}{fraction}{to}(?:[{digit}-9]\d{{{more},}}|\d{{{more + 2},}})"
            for digit in range(10)
            for more in range(3)
        )
        ranges = [
            (rf"(^|[^\d.,])((?:{rising}){fraction}{self.scale})", rf"\1{CUT}\2"),
            (rf"((?i:between|entre) \p{{Sc}}?{CUT})|{CUT}([\d.,]+ (?:and|et) )", r"\1\2"),
            (rf"{CUT}([\d.,]*\d)({to}[\d.,]*\d)({self.scale})", r"\1\3\2\3"),
            (CUT, ""),
        ]
        rules = [(r"(\d ?)(千[米克瓦卡]|百分|[a-z]{1,3}[À-ɏ'’])", rf"\1{GUARD}\2")]
        rules.append((r"(\d ?[ap])\.m\.$", r"\1m."))  # the stop is the sentence's too
        if is_unspaced(self.language):
            rules += [
                (r"(\d)([多余])([万亿])", r"\1\3\2"),
                (r"(\d)千(\d)百([万亿])", rf"\1\2{CUT}00\3"),
                (r"(^|[^\d万亿千])(\d+)([万亿千百])(\d)($|[^\d.万亿千百])", r"\1\2.\4\3\5"),  # 1万5
                (r"(\d万)零(\d)", rf"\1{CUT}0\2"),
                (r"(\d(?:[万亿]\p{Han}{1,2}|\p{Han})[-–])(\d)", rf"\1{GUARD}\2"),  # no minus sign
                (r"(\d)点半", r"\1:30"),
                (r"(\d)[点时](\d\d)分", r"\1:\2"),
                (r"(\d)[点时](\d)分", r"\1:0\2"),
                (CUT, ""),
            ]
        return [
            *rules,
            *(ranges if self.locale else []),
            # The two ends of a range are two quantities, unless both are bare digits.
            (
                rf"(\d[-–])(\d+(?:[.,]\d\d?\b|,\d{{3}}|(?:[.:]\d+)?(?:{self.scale}| ?{_AM_PM})))",
                rf"\1{GUARD}\2",
            ),
        ]

    def value(self, cores: Array) -> Array:
        """The value of each amount that has scale words, such as 1亿2000万. Others give 0."""
        ops = self._ops
        amounts = ops.groups(cores, rf"(?:{_SIGN})?({self.scaled})")[0]
        amounts = ops.replace(amounts, (GUARD, ""), (rf"({self.scale})(\d)", rf"\1{CUT}\2"))
        terms, rows = ops.split(ops.lower(amounts), CUT)
        digits, first, second = ops.groups(terms, rf"({_DECIMAL}) ?-?(\D*?)(?: (\S+))?")
        digits = ops.replace(digits, (rf"(?:{_GAP}|[{self.group}])(\d{{3}})\b", r"\1"), (",", "."))
        is_number = ops.has(digits, r"^\d{1,15}(?:\.\d{1,9})?$")
        powers = {word: str(power) for word, power in self.scales.items()}
        first, second = (ops.to_number(ops.look_up(word, powers, "0")) for word in (first, second))
        values = ops.to_number(
            ops.where(is_number, digits, "0") + "e" + ops.to_text(first + second)
        )
        return ops.sum_by_row(values, rows, ops.size(cores))

    def key(self, cores: Array) -> Array:
        ops = self._ops

        def in_full(cores: Array) -> Array:
            values = self.value(cores)
            return ops.where(values > 0, _without_zeros(ops, ops.to_text(values, 4)), cores)

        cores = ops.change_some(ops.has(cores, rf"\d{self.scale}"), in_full, cores)
        return ops.replace(cores, (r"^(\d\d?) ?[:h] ?00$", r"\1"), (r"\P{Nd}+", ""))


class Quantities:
    """Reads the quantities of one language, and writes them in another.

    Attributes:
        pattern: Matches a quantity in a source that `prepare` has rewritten.
    """

    def __init__(self, ops: Arrays, source: str | None, target: str | None) -> None:
        self._ops = ops
        are_known = bool(locale_of(source) and locale_of(target))
        self.source, self.target = (
            Notation(ops, locale_of(each) if are_known else None) for each in (source, target)
        )
        before, after = _CURRENCY, _UNIT
        if self.source.language == "zh" and not is_unspaced(target):
            before += "|第"
            after += f"|{any_of([*_CHINESE_CURRENCIES, *_CHINESE_UNITS])}"
        ordinal = _ORDINAL if self.source.language == "en" else any_of([])
        self._parts = f"({before})?({self.source.core})({ordinal}| ?(?:{after}))?"
        self.has_dates = is_unspaced(self.source.language) and not is_unspaced(target)
        self.pattern = f"{_TIME}|{self._parts}" if are_known else self._parts
        if self.has_dates:
            self.pattern = f"{_CHINESE_DATE}|{self.pattern}"

    def prepare(self, texts: Array) -> Array:
        """Rewrites sources, so that `pattern` finds each quantity whole."""
        return self._ops.replace(texts, *self._source_rules)

    @cached_property
    def _source_rules(self) -> list[Rule]:
        rules = [
            (rf"((?:{_VERSION_WORD}|\p{{Lu}}\pL*) ?\d+)(\.\d\d?\b)", rf"\1{GUARD}\2"),
            (r"(\d)(\.\d+(?:[a-z]\b|版))", rf"\1{GUARD}\2"),  # 802.11n
            (rf"^({any_of(_BEFORE_AN_AMOUNT.split())} \d+){GUARD}", r"\1"),
        ]
        if (locale := self.source.locale) and locale.language == "en":
            month = any_of(locale.months["format"]["wide"].values())
            rules += [
                (r"\b[Nn]o\. ?(\d)", r"#\1"),  # a model reads it as a negation
                (r"(\p{Sc}[\d.,]+ )((?i:[mbt])[-&]\pL)", rf"\1{GUARD}\2"),  # a $5 T-shirt
                (r"(\p{Sc}[\d.,]+) ?(?i:m|mm|ml?n)\b|(\d) ?mn\b", r"\1\2 million"),
                (r"(\p{Sc}[\d.,]+) ?[bB]\b|(\d) ?(?i:bl?n)\b", r"\1\2 billion"),
                (r"(\p{Sc}[\d.,]+)(?i:t| ?tr?n)\b|(\d) ?trn\b", r"\1\2 trillion"),
                (r"(\p{Sc}[\d.,]+)K\b", r"\1k"),
                (rf"({month} \d\d?){_ORDINAL}|(\d){_ORDINAL}(?: of)?( {month})", r"\1\2\3"),
            ]
        if self.source.language == "zh":
            rules += [(rf"{n + 1}世纪(\d0)年代", rf"{n}\1年代") for n in range(15, 21)]
            rules += [(r"百分之(\d+(?:\.\d+)?)", r"\1%"), (r"(\d ?)千米", r"\1公里")]
            rules += [(r"(\d ?)千克", r"\1公斤")]
            # A quantity has one affix. ¥100元 names its money twice, and 第3公里 is no distance.
            amount, money = r"[\d.,]+[千百万亿]* ?", any_of([*_CHINESE_CURRENCIES, *_CHINESE_MONEY])
            unit = any_of([*_CHINESE_CURRENCIES, *_CHINESE_UNITS])
            rules += [(rf"(\p{{Sc}}{amount}){money}", r"\1")]
            rules += [(rf"((?:第|\p{{Sc}}){amount})({unit})", rf"\1{GUARD}\2")]
        return rules + self.source.rules

    def keys(self, spans: Array) -> Array:
        """What each quantity of a source is known by in the translation."""
        ops = self._ops
        cores = ops.groups(spans, self._parts)[1]
        keys = self.source.key(ops.where(cores == "", ops.replace(spans, (":00", "")), cores))
        if not self.has_dates:
            return keys
        month = ops.groups(spans, r"(?:.*\D)?0?(\d\d?) ?月.*")[0]
        return ops.where(month == "", keys, "month" + month)

    def has_affix(self, spans: Array) -> Array:
        """Whether each quantity has more than digits and scale words."""
        return ~self._ops.has(spans, f"^(?:{self.source.core})$")

    def is_time(self, spans: Array) -> Array:
        """Whether each quantity is a time with its part of the day, as 7pm is."""
        return self._ops.has(spans, f"^(?:{_TIME})$")

    def write(self, spans: Array) -> Array:
        """Each quantity of a source, as the target language writes it."""
        ops = self._ops
        if self.target.locale is None:
            return spans
        is_time = self.is_time(spans)
        is_date = ops.has(spans, "月")
        needs_work = ~is_time & ~is_date & ops.has(spans, r"\D")
        spans = ops.change_some(is_time, self._write_times, spans)
        if self.has_dates:
            spans = ops.change_some(is_date, self._write_dates, spans)
        return ops.change_some(needs_work, self._write_amounts, spans)

    def _write_amounts(self, spans: Array) -> Array:
        ops, source, target = self._ops, self.source, self.target
        before, cores, after = ops.groups(spans, self._parts)
        affix = ops.replace(before + after, (" ", ""), (_ORDINAL, "th"))
        cores = ops.where(affix == "", cores, ops.replace(cores, (GUARD, "")))  # it is no version
        group, decimal = _GAP if source.group.isspace() else f"[{source.group}]", source.decimal
        plain = rf"^[-−–+±]?(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:[{decimal}]\d+)?$"
        separators = (group, CUT), (f"[{decimal}]", target.decimal), (CUT, target.group)
        cores = ops.where(ops.has(cores, plain), ops.replace(cores, *separators), cores)
        is_scaled = ops.has(cores, rf"\d{source.scale}")
        cores = ops.change_some(is_scaled, self._write_scaled, cores)
        affix += ops.where(ops.has(cores, r"\pL$") & ops.has(affix, r"[$€£美欧英]"), "+", "")
        prefixes, suffixes = self._affixes
        before = ops.look_up(affix, prefixes, before)
        return before + cores + ops.look_up(affix, suffixes, after)

    def _write_scaled(self, cores: Array) -> Array:
        ops, target = self._ops, self.target
        values = self.source.value(cores)
        powers, *forms = zip(*self._scales, strict=True)
        index = sum(ops.to_int(values >= 10.0**power) for power in powers[1:])
        sizes = ops.take([10.0**power for power in powers], index)
        digits = _without_zeros(ops, ops.to_text(values / sizes, 3))
        exponents = ops.take([f"e{power}" for power in powers], index)
        is_exact = (ops.to_number(digits + exponents) == values) & (index > 0)
        singular, between, plural = (ops.take(form, index) for form in forms)
        word = ops.where(digits == "1", singular, ops.where(values < 2 * sizes, between, plural))
        digits = ops.where(is_exact, digits, _without_zeros(ops, ops.to_text(values, 4)))
        grouped = ops.replace(digits, *[(r"^(\d+)(\d{3})\b", rf"\1{CUT}\2")] * 5)
        if is_unspaced(target.language):  # 1200万, but 12,345
            grouped = ops.where(is_exact, digits, grouped)
        digits = ops.replace(grouped, (r"\.", target.decimal), (CUT, target.group))
        sign = ops.groups(cores, r"(\D?).*")[0]
        return ops.where(values > 0, sign + digits + ops.where(is_exact, word, ""), cores)

    @cached_property
    def _scales(self) -> list[tuple[int, str, str, str]]:
        """The target's powers of ten, each with its word after 1, after 1.5 and after 2."""
        locale = self.target.locale
        assert locale is not None
        scales = [(0, "", "", "")]
        for power in range(4, 13):
            texts = [
                numbers.format_compact_decimal(
                    factor * 10**power, format_type="long", locale=locale, fraction_digits=1
                )
                for factor in (1, 1.5, 2, 5)
            ]
            words = [text.lstrip("0123456789.,") for text in texts]
            has_own_word = bool(words[2]) and texts[2] == f"2{words[2]}" and words[2] == words[3]
            # In French, 10^12 is a "billion", which readers take for the English word.
            is_misread = power == 12 and "billion" in words[0].lower()
            if has_own_word and texts[0] == f"1{words[0]}" and not is_misread:
                scales.append((power, words[0], words[1], words[2]))
        return scales

    @cached_property
    def _affixes(self) -> tuple[dict[str, str], dict[str, str]]:
        """What goes before and after an amount, by the source's affix. A + is for a scale word."""
        locale = self.target.locale
        assert locale is not None
        of = _OF.get(locale.language)
        space = numbers.format_percent(0, locale=locale).replace("%", "").strip("0")
        table = {"%": ("", f"{space}%")}
        table |= dict.fromkeys(["第", "th"], ("", "th"))
        for sign, code in _CURRENCIES.items():
            name = numbers.get_currency_name(code, 2, locale)
            if is_unspaced(locale.language):
                table[sign] = table[f"{sign}+"] = "", name
                continue
            sign_is_first = locale.currency_formats["standard"].pattern.startswith("¤")
            table[sign] = (sign, "") if sign_is_first else ("", f"\xa0{sign}")
            in_words = f"{of}{name.split()[0].lower()}"
            if locale.language == "fr":
                in_words = in_words.replace(" de e", " d’e")
            table[f"{sign}+"] = ("", in_words) if of else table[sign]
        for word, sign in _CHINESE_CURRENCIES.items():
            table |= {word: table[sign], f"{word}+": table[f"{sign}+"]}
        table |= {word: ("", f" {name}") for word, name in _CHINESE_UNITS.items()}
        return {a: each[0] for a, each in table.items()}, {a: each[1] for a, each in table.items()}

    def _write_times(self, spans: Array) -> Array:
        ops = self._ops
        period, hour, minutes, suffix = ops.groups(spans, r"(\D*)0?(\d\d?)(?:[:.](\d\d))?(.*)")
        period = ops.replace(ops.lower(period + suffix), ("[ .点时钟]", ""))
        whole, head, tail = (ops.look_up(period + hour, table, "") for table in self._times)
        return ops.where(minutes == "", whole, head + minutes + tail)

    @cached_property
    def _times(self) -> list[dict[str, str]]:
        """By period and hour: the time on the hour, and what stands before and after minutes."""
        locale = self.target.locale
        assert locale is not None
        has_period = "a" in locale.time_formats["short"].pattern
        skeletons = ("h", "hm") if has_period else ("H", "Hm")
        if is_unspaced(locale.language):
            skeletons = ("Bh", "Bhm")
        written = []
        for hour in range(24):
            whole, full = (
                dates.format_time(time(hour, 37), locale.datetime_skeletons[each], locale=locale)
                for each in skeletons
            )
            whole = full.replace("37", "00") if whole.isdecimal() else whole
            whole = whole.replace("时", "点").replace("\u202f", " ")
            written.append((whole, *full.replace("\u202f", " ").split("37")))
        hours: dict[str, int] = {}
        for hour in range(24):
            morning, afternoon = (hour % 12, hour % 12 + 12) if hour <= 12 else (hour, hour)
            hours |= {f"{period}{hour}": morning for period in _MORNING}
            hours |= {f"{period}{hour}": afternoon for period in _AFTERNOON}
            hours[f"上午{hour}"] = hour
            hours[f"中午{hour}"] = hour if hour > 9 else afternoon
            hours[f"晚上{hour}"] = morning if hour % 12 < 5 else afternoon
        return [{key: written[hour][part] for key, hour in hours.items()} for part in range(3)]

    def _write_dates(self, spans: Array) -> Array:
        ops, locale = self._ops, self.target.locale
        assert locale is not None
        year, month, day = ops.groups(spans, r"(?:(\d{4})\D+)?0?(\d\d?)\D+(?:0?(\d\d?)\D+)?")
        sample, forms = date(1987, 11, 23), locale.datetime_skeletons
        name = locale.months["format"]["wide"][sample.month]
        rules = []
        for pattern, shape in (
            ("long", r"(\d+) (.+) (\d+)"),
            (forms.get("yMMMM", "MMMM y"), r"(\d+) (.+) ()"),
            (forms.get("MMMMd", "d MMMM"), r"() (.+) (\d+)"),
            ("MMMM", "() (.+) ()"),
        ):
            pattern = getattr(pattern, "pattern", pattern).replace("LLLL", "MMMM")
            written = dates.format_date(sample, pattern, locale).replace(name, r"\2")
            written = written.replace("1987", r"\1").replace("23", r"\3")
            rules.append((f"^{shape.replace(' ', CUT)}$", written))
        names = {str(number): each for number, each in locale.months["format"]["wide"].items()}
        return ops.replace(year + CUT + ops.look_up(month, names, month) + CUT + day, *rules)

    def with_ordinal_endings(self, translations: Array) -> Array:
        """Gives each ordinal the ending that its number has in the target language."""
        ops = self._ops
        rules = _ORDINAL_ENDINGS.get(self.target.language, [(r"(\d)th\b", r"\1")])
        if self.target.locale is None:
            return translations
        return ops.change_some(
            ops.has(translations, rf"\d{_ORDINAL}|\dth"),
            lambda texts: ops.replace(texts, (rf"(\d){_ORDINAL}", r"\1th"), *rules),
            translations,
        )

    @cached_property
    def translated(self) -> str:
        """A pattern for a quantity in a model's output. Its groups are the core and its affixes."""
        names, periods = _OTHER_NAMES.split(), []
        if locale := self.target.locale:
            periods = list(locale.day_periods["format"]["wide"].values())
            for count in (1, 2):
                names += [
                    units.format_unit(count, u, "long", locale=locale) for u in _UNITS.split()
                ]
                for code in (*_CURRENCIES.values(), "CNY"):
                    words = numbers.get_currency_name(code, count, locale).split()
                    names += [" ".join(words), words[-1 if locale.language == "en" else 0]]
        names = [name.replace("\xa0", " ").lstrip("12 ") for name in names]
        spaced = any_of(name for name in names if name[-1:].isascii())
        name = rf"(?:de |d['’])?(?:{spaced}\b|{any_of(n for n in names if not n.isascii())})"
        ending = rf"{_ORDINAL}|(?:ème|ère|er|re|e)\b|[ºª]"
        period = rf"{_GAP}?{_AM_PM}| {any_of(periods)}"
        after = rf"(?:{ending}|{_GAP}?(?:{GUARD}?{name}|{_UNIT}))?(?:{period})?"
        before = rf"(?:{_CURRENCY}|{_CHINESE_PERIOD}|第|百分之){_GAP}?"
        return rf"({before})?(\d\d?{_GAP}?h{_GAP}?\d\d\b|{self.target.core}|{self._words})({after})"

    @property
    def _words(self) -> str:
        """A pattern for a number that the model has spelled out, in however many words."""
        language = self.target.language
        if is_unspaced(language):
            return f"{CHINESE_NUMERAL}+"
        words = [*self.translated_words, *scale_words(language)]
        word = any_of({part for each in words for part in each.replace("-", " ").split()} - {"et"})
        return rf"(?i:{word}(?:(?:[ -]|[ -]et[ -]){word})*\b)"

    @cached_property
    def translated_words(self) -> dict[str, str]:
        """The key of each small number in words. In a translation it is put back in digits."""
        language = self.target.language
        table = {word: str(value) for word, value in small_numbers(language).items()}
        for number in (100, 1000):
            table |= dict.fromkeys(spellings(number, language), str(number))
        for number in () if is_unspaced(language) else range(1, 32):
            table |= dict.fromkeys(spellings(number, language, ordinal=True), str(number))
        return table

    @cached_property
    def translated_date(self) -> str:
        """A pattern for a date in a model's output. Its group is the month."""
        if not (self.has_dates and self.target.locale):
            return f"({any_of([])})"
        month = any_of(self.target.locale.months["format"]["wide"].values())
        day = rf"\d\d?(?:{_ORDINAL}|er|\.)?"
        year = r"(?:,| of| de)? \d{4}"
        return rf"(?:{day}(?: of| de)? )?({month})(?: \d\d?(?:{_ORDINAL}|\b))?(?:{year})?"

    @cached_property
    def translated_months(self) -> dict[str, str]:
        """The key of each month's name."""
        months = self.target.locale.months["format"]["wide"] if self.target.locale else {}
        return {name: f"month{number}" for number, name in months.items()}


def _without_zeros(ops: Arrays, decimals: Array) -> Array:
    return ops.replace(decimals, (r"\.0*$|(\.\d*[1-9])0+$", r"\1"))
