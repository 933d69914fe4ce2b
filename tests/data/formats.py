"""Writes pairs in each format. Each function gives text, or bytes for a binary format."""

import csv
import io
import json
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
import pyarrow.parquet


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def delimited(delimiter):
    def write(pairs, zh):
        rows = [[n, *pair, "a note"] for n, pair in enumerate(pairs)]
        title = [["Phrases, spring", "", "", ""], []]
        rows = [*title, ["id", "en", zh, "notes"], *rows[:1], [], *rows[1:]]
        return csv_text(rows, delimiter=delimiter, lineterminator="\n")

    return write


def workbook(sheets, hidden=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def xlsx(pairs, zh):
    rows = [[None, *(text.replace("\f", "_x000C_") for text in pair)] for pair in pairs]
    return workbook({"Pairs": [["Phrases"], [], [None, "en", zh], *rows]})


def flat(pairs, zh):
    return [{"id": n, "en": english, zh: chinese} for n, (english, chinese) in enumerate(pairs)]


def nested(pairs, zh):
    return [{"id": "x", "translation": {"en": english, zh: chinese}} for english, chinese in pairs]


def jsonl(records):
    def write(pairs, zh):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in records(pairs, zh))

    return write


def parquet(records):
    def write(pairs, zh):
        file = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records(pairs, zh)), file)
        return file.getvalue()

    return write


DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def tmx_of(segments, zh="zh", doctype=""):
    units = [
        f'<tu><tuv xml:lang="{zh}"><seg>{chinese}</seg></tuv>'
        f'<tuv xml:lang="en"><seg>{english}</seg></tuv></tu>\n'
        for english, chinese in segments
    ]
    return f'{DECLARATION}{doctype}<tmx><header srclang="en"/><body>\n{"".join(units)}</body></tmx>'


def tmx(pairs, zh):
    return tmx_of([map(escape, pair) for pair in pairs], zh)


def sides(pairs):
    return [f"<source>{escape(a)}</source><target>{escape(b)}</target>" for a, b in pairs]


def xliff_1_of(contents, zh="zh"):
    units = "".join(f"<trans-unit>{content}</trans-unit>\n" for content in contents)
    return (
        f'{DECLARATION}<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file source-language="en" target-language="{zh}"><body>\n{units}</body></file></xliff>'
    )


def xliff_2_of(contents, zh="zh"):
    segments = "".join(f"<segment>{content}</segment>\n" for content in contents)
    return (
        f'{DECLARATION}<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" '
        f'srcLang="en" trgLang="{zh}"><file><unit>\n{segments}</unit></file></xliff>'
    )


def po_header(language):
    return f'msgid ""\nmsgstr ""\n"Language: {language}\\n"\n"Content-Type: text/plain\\n"\n\n'


def po(pairs, zh):
    quoted = ([text.replace('"', '\\"') for text in pair] for pair in pairs)
    return po_header(zh) + "".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in quoted)


FORMATS = {
    "tabs.tsv": delimited("\t"),
    "commas.csv": delimited(","),
    "semicolons.csv": delimited(";"),
    "semicolons.txt": delimited(";"),
    "book.xlsx": xlsx,
    "flat.jsonl": jsonl(flat),
    "nested.jsonl": jsonl(nested),
    "array.json": lambda pairs, zh: json.dumps(flat(pairs, zh), ensure_ascii=False, indent=1),
    "flat.parquet": parquet(flat),
    "nested.parquet": parquet(nested),
    "memory.tmx": tmx,
    "memory.xml": tmx,
    "one.xlf": lambda pairs, zh: xliff_1_of(sides(pairs), zh),
    "two.xliff": lambda pairs, zh: xliff_2_of(sides(pairs), zh),
    "messages.po": po,
}
