"""Every format, as people save it. All records are invented."""

import csv
import datetime
import io
import json

import pandas as pd
import pytest
from hub_stand_in import running_hub
from openpyxl import Workbook
from support import ROOT, python

from modeling_msg.data.documents import read_document
from modeling_msg.data.records import REFERENCE_COLUMNS, read_records

HEADER = ["id", "question", "context", "answer"]
ROWS = [
    ["007", "Does tea help?", 'We gave "tea"; pain fell, by 2,5%.\nβ2 rose.', "It helps."],
    ["2020-01-02", "Is it; safe, then?", "Long. " * 4000, "=1+1"],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
RIS = "TY  - JOUR\nT1  - Tea\nAU  - One, A\nAU  - Two, B\nAB  - Pain\nfell.\nAB  - Sleep\nrose.\nZZ  - mine\nER  - \n"


def table(rows=(HEADER, *ROWS), **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def read(tmp_path, name, content, roles=REFERENCE_COLUMNS, **names):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_records(str(tmp_path / name), None, roles, names))


def assert_clean(records):
    assert [[record[role] for role in REFERENCE_COLUMNS] for record in records] == [row[1:] for row in ROWS]


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)
FORMS = {
    "plain.csv": table(),
    "UPPER.CSV": table(),
    "semicolons.csv": table(delimiter=";"),
    "sep line.csv": "sep=;\n" + table(delimiter=";"),
    "tabs.tsv": table(delimiter="\t"),
    "tabs.txt": table(delimiter="\t"),
    "title.csv": table([["Questions"], ["Saved by me", "today"], [], HEADER, *ROWS]),
    "empty rows.csv": table([HEADER, [""] * 4, ROWS[0], [], [" "], ROWS[1], []]),
    "padded.csv": table([[" ID", "Question ", " ABSTRACT ", "Long Answer"], *ROWS]),
    "spaced.csv": "".join(", ".join(table([[cell]]).rstrip("\r\n") for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "trailing.csv": table([[*row, ""] for row in [HEADER, *ROWS]]),
    "lines.jsonl": LINES,
    "windows.jsonl": "\r\n" + LINES.replace("\n", "\r\n"),
    "lines.json": LINES,
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "pandas.json": pd.DataFrame(OBJECTS).to_json(),
    "columns.json": json.dumps(pd.DataFrame(OBJECTS).to_dict("list")),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_clean_records(tmp_path, name, encoding):
    records = read(tmp_path, name, FORMS[name].encode(encoding))
    assert_clean(records)
    assert [list(record["row"].values()) for record in records] == ROWS


def test_a_very_long_cell_and_a_lone_column_with_commas(tmp_path):
    texts = ["Pain fell, and sleep rose; both lasted.", "Long. " * 50_000]
    assert [r["context"] for r in read(tmp_path, "a.csv", "\n".join(["Abstract", *texts]), ["context"])] == texts


@pytest.mark.parametrize(
    ("content", "documents"),
    [
        ('Title,Abstract,Keys\nA,One.,"adult; Article; tea; rum; sleep"\nB,Two.,x', ["A\n\nOne.", "B\n\nTwo."]),
        ("abstract\tkeys\nOne.\tadult; Article; tea; rum\nTwo.\tx", ["One.", "Two."]),
        ("abstract\nWe read the title, abstract, and all.\nTwo.", ["We read the title, abstract, and all.", "Two."]),
        ('abstract;;\nOne.;;\n;;\n"Two; so.";;', ["One.", "Two; so."]),
        ("abstract,\nOne.,007", ["One."]),
        ("id,abstract\n1,One.\nid,abstract\n2,Two.", ["One.", "Two."]),
        ("Abstract\nid,abstract\n1,One.", ["One."]),
    ],
    ids=["keywords", "keywords and tabs", "prose", "empty columns", "unnamed column", "joined", "title"],
)
def test_a_record_is_never_taken_for_the_header(tmp_path, content, documents):
    assert [record["context"] for record in read(tmp_path, "a.csv", content, ["context"])] == documents


def test_nor_where_no_column_fits(tmp_path):
    with pytest.raises(ValueError, match="columns are: id, type, body"):
        read(tmp_path, "a.csv", "id,type,body\n1,Letter,One.\n2,Article,Two.\n3,Review,Three.", ["context"])


@pytest.mark.parametrize(
    ("names", "message"), [("sleep.csv walk-test.csv", "no split"), ("train.csv train.tsv", "one name")]
)
def test_a_folder_loses_and_doubles_no_file(tmp_path, names, message):
    for name in names.split():
        (tmp_path / name).write_text(table(), encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_records(str(tmp_path), None, REFERENCE_COLUMNS)


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("Data")
    for row in [["My search"], [], [*HEADER, "number", "day"], *ROWS]:
        sheet.append(row)
    sheet["D5"].data_type = "s"
    sheet["E4"], sheet["E4"].number_format, sheet["F4"] = 7, "000", datetime.datetime(2020, 1, 2)
    book.save(path := tmp_path / "book.XLSX")
    assert_clean(records := list(read_records(str(path), None, REFERENCE_COLUMNS)))
    assert list(records[0]["row"].values()) == [*ROWS[0], "007", datetime.datetime(2020, 1, 2)]

    book.copy_worksheet(sheet).title = "Again"
    book.save(path)
    with pytest.raises(ValueError, match="Data, Again"):
        read_records(str(path), None, REFERENCE_COLUMNS)
    assert_clean(read_records(str(path), "Again", REFERENCE_COLUMNS))


def test_pubmedqa_as_its_own_file_and_as_on_the_hub(tmp_path):
    own = {"11": {"QUESTION": "Why?", "CONTEXTS": ["One.", "Two."], "LONG_ANSWER": "So.", "final_decision": "no"}}
    hub = {"question": "Why?", "context": {"contexts": ["One.", "Two."], "labels": ["A", "B"]}, "long_answer": "So."}
    forms = {"a.json": json.dumps(own), "a.parquet": pd.DataFrame([{**hub, "final_decision": "no"}]).to_parquet()}
    for name, content in forms.items():
        [record] = read(tmp_path, name, content)
        assert [record[role] for role in (*REFERENCE_COLUMNS, "decision")] == ["Why?", "One.\n\nTwo.", "So.", "no"]


@pytest.mark.parametrize(
    ("title", "question"),
    [("Tea12", "Tea"), ("Word 20102", "Word 2010"), ("Word 2010", "Word 2010"), ("MP3", "MP3"), ("MP32", "MP3")],
)
def test_wikihow(tmp_path, title, question):
    row = ["\nBoil it.,\nPour it.", title, ",,\n\n, Use a pot, e.g., Tin.;\n,\n\nWait., Sip, slowly.\n\n,,"]
    [record] = read(tmp_path, "a.csv", table([["headline", "title", "text"], row]))
    assert [record[role].split("\n\n") for role in REFERENCE_COLUMNS] == [
        [question],
        ["Use a pot, e.g., Tin.", "Wait.", "Sip, slowly."],
        ["Boil it.", "Pour it."],
    ]
    assert list(record["row"].values()) == row


def test_ris(tmp_path):
    first, second = read(tmp_path, "a.ris", f"Provider: me\n\n{RIS}\nTY  - JOUR\nTI  - Rum\nER  -", ["context"])
    assert (first["context"], second["context"]) == ("Tea\n\nPain fell. Sleep rose.", None)
    assert (first["row"]["authors"], first["row"]["ZZ"]) == ("One, A; Two, B", "mine")
    [both] = read(tmp_path, "a.ris", RIS.replace("ZZ  - mine", "N2  - Notes\nKW  - Green tea\nPain"), ["context"])
    assert (both["context"], both["row"]["keywords"]) == (first["context"], "Green tea; Pain")


@pytest.mark.parametrize("change", [str, lambda text: text.replace("\n\n", "\n"), lambda t: t.replace("\n", " \r\n")])
@pytest.mark.parametrize("name", ["a.nbib", "pubmed-set.txt"])
def test_a_pubmed_export(tmp_path, name, change):
    records = read(tmp_path, name, change((ROOT / "examples" / "pubmed-export.nbib").read_text()), ["context"])
    assert [record["row"]["pmid"] for record in records] == ["00000001", "00000002", "00000003", "00000004"]
    assert records[3]["context"].startswith("Evening exercise and sleep in students: an invented trial.\n\nBACKGROUND")
    assert "METHODS: We randomly assigned 64 students to an hour" in records[3]["context"]
    assert (records[2]["context"], records[2]["row"]["doi"]) == (None, "10.0000/invented.3")


def test_a_title_joins_the_abstract_only_under_one_question_for_all(tmp_path):
    content = "Title,Abstract,Question\nTea helps,Pain fell.,Does it?\nRum,[No abstract available],Does it?"
    assert [r["context"] for r in read(tmp_path, "a.csv", content, ["context"])] == ["Tea helps\n\nPain fell.", None]
    assert read(tmp_path, "a.csv", content, ["question", "context"])[0]["context"] == "Pain fell."


def test_columns_named_by_option(tmp_path):
    content = table([["Title"], ["id", "Frage", "Text A", "context"], *ROWS], delimiter=";")
    assert_clean(read(tmp_path, "a.csv", content, question="frage", context="Text A", answer="context"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "question,abstract,text,answer\n1,2,3,4",
            "abstract and text could each be.*question, abstract, text",
        ),
        ("a.csv", "Frage;Inhalt\n1;2", "columns are: Frage, Inhalt"),
        ("a.csv", "question,context,answer,answer\n1,2,3,4", "two columns named answer"),
        ("a.csv", table() + "1,Why?,It fell, a lot.,So.", "line 5: 5 cells"),
        ("a.csv", table() + "1,Why?,It fell\na lot.,So.", "line 5: 3 cells"),
        ("a.csv", table() + '1,Why?,"It fell,So.\n2,Why?,It rose,So.', "line 5"),
        ("a.csv", table().encode() + b"1,Why?,Caf\xe9,So.", "line 5: not UTF-8"),
        ("a.csv", "", "no records"),
        ("a.csv", table([HEADER]), "no records"),
        ("a.json", '[\n{"question": 1},\n]', "line [23]"),
        ("a.json", "[1]", "list of objects"),
        ("a.ris", RIS + RIS.removesuffix("ER  - \n"), "line 11.*cut short"),
        ("a.ris", RIS + RIS.removeprefix("TY  - JOUR\n"), "line 1.*no TY"),
        ("a.ris", RIS.replace("AB  -", "AB \u00a0-"), "line 5"),
        ("a.nbib", "PMID- 1\nAB  - Pain\nfell.", "line 3"),
        ("a.nbib", "PMID- 1\nAB  - One.\n\nAB  - Two.", "line 4"),
        ("a.json", '{"1": {"question": "A"}, "1": {"question": "B"}}', "key 1 twice"),
        ("a.xlsx", "question,context", "not a readable Excel"),
        ("a.parquet", "question,context", "not a readable Parquet"),
        ("a.xls", "", "Save it as one of"),
    ],
    ids=range(20),
)
def test_a_broken_or_ambiguous_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, name, content)


def test_markdown_reads_as_it_is_shown(tmp_path):
    (path := tmp_path / "a.MD").write_text(
        "---\nby: me\n---\n# Tea\n\n<!-- check -->\n\n"
        "<b>Pain</b> **fell** in [one\ntrial](http://a.b) (p<0.05).\n\n- Sleep rose"
    )
    assert read_document(str(path)).text == "Tea\n\nPain fell in one\ntrial (p<0.05).\n\nSleep rose"


def test_a_pdf(tmp_path):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def named(entries):
        return DictionaryObject({NameObject(k): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()})

    writer, path = PdfWriter(), tmp_path / "a.pdf"
    page = writer.add_blank_page(300, 300)
    writer.write(path)
    with pytest.raises(ValueError, match="scan"):
        read_document(str(path))
    font = named({"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"})
    page[NameObject("/Resources")] = named({"/Font": named({"/F": font})})
    (content := ContentStream(None, writer)).set_data(b"BT /F 9 Tf 9 99 Td (Sleep im-) Tj 0 -12 Td (proved.) Tj ET")
    page.replace_contents(content)
    writer.write(path)
    assert read_document(str(path)).text.strip() == "Sleep improved."
    path.write_bytes(path.read_bytes()[:99])
    with pytest.raises(ValueError, match="damaged"):
        read_document(str(path))


def test_a_hub_dataset_and_its_subset(tmp_path):
    script = """
import datasets
from modeling_msg.data.records import read_records
datasets.config.USE_PARQUET_EXPORT = False  # that would ask another host
print(next(read_records("me/qa:b", None, ["context"]))["context"])
try:
    read_records("me/qa", None, ["context"])
except ValueError as error:
    print(error)
"""
    card = "---\nconfigs:\n" + "".join(f"- config_name: {n}\n  data_files: {n}.parquet\n" for n in "ab") + "---\n"
    files = {f"{name}.parquet": pd.DataFrame([{"context": {"contexts": [name]}}]).to_parquet() for name in "ab"}
    with running_hub() as hub:
        hub.repos["me/qa"] = {"README.md": card.encode(), **files}
        env = {
            "HF_ENDPOINT": hub.url,
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HOME": str(tmp_path),
        }
        shown = python("-c", script, env=env, timeout=60)
    assert shown.startswith("b\n")
    assert "me/qa:SUBSET" in shown
