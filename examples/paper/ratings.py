"""Table 3's human study: make a blind sheet for people to fill in, and score the sheets that they return."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random, SystemRandom
from statistics import mean

from modeling_msg.app.outputs import write_excel
from modeling_msg.data.records import read_records

from .systems import MSG, SYSTEMS, file_name
from .tables import interval, markdown_table

RATED = ("SD2", "QS", "QPGN", MSG)
CRITERIA = {
    "informativity": "How much information does it give?",
    "conciseness": "Does it say that in few words?",
    "readability": "Is it fluent and coherent?",
    "correctness": "Does it answer the question rightly?",
}


def make_sheet(run: Path, folder: Path, questions: int, rng: Random) -> None:
    """Each question gets the systems' answers in an order of its own. Only `key.json` tells whose they are."""
    corpora = [
        {name: json.loads((answers / f"{file_name(name)}.json").read_bytes()) for name in RATED}
        for answers in (run / "answers" / corpus for corpus in SYSTEMS)
        if answers.is_dir()
    ]
    if not corpora:
        raise ValueError(f"{run} holds no answers. Give the --output of a run.")
    drawn = []
    for number, answers in enumerate(corpora):
        count = min(len(range(number, questions, len(corpora))), len(answers[MSG]))
        drawn += [
            {name: answers[name][place] for name in RATED} for place in rng.sample(range(len(answers[MSG])), count)
        ]
    rng.shuffle(drawn)
    rows = [["item", "question", "document", "answer", *(f"{name} (1 to 5): {ask}" for name, ask in CRITERIA.items())]]
    key, batch = {}, f"{rng.getrandbits(16):04x}"  # so that a sheet is never scored with another's key
    for number, answers in enumerate(drawn, start=1):
        for letter, name in zip("abcd", rng.sample(RATED, len(RATED)), strict=True):
            key[item := f"{batch}-{number}-{letter}"] = name
            rows.append(
                [item, *(answers[name][text] for text in ("question", "context", "answer")), *[""] * len(CRITERIA)]
            )
    folder.mkdir(parents=True)  # an earlier key is never written over
    write_excel(rows, folder / "sheet.xlsx")
    (folder / "key.json").write_text(json.dumps(key, indent=0), encoding="utf-8")


def score_sheets(key_file: Path, sheets: list[Path]) -> str:
    """Each system's mean for each criterion, over raters and then questions, with a 95% interval over the questions."""
    key, given = json.loads(key_file.read_bytes()), defaultdict(list)
    for sheet in sheets:
        ratings = list(_read_ratings(sheet))
        items = [item for item, _ in ratings]
        if wrong := [item for item in [*items, *key] if item not in key or items.count(item) != 1]:
            raise ValueError(f"{sheet} must have each item of {key_file} once and no other: see {wrong[0]}.")
        for item, own in ratings:
            given[item].append(own)
    rows = []
    for name in RATED:
        by_question = [list(map(mean, zip(*own, strict=True))) for item, own in given.items() if key[item] == name]
        cells = ["{:.2f} ({:.2f}–{:.2f})".format(*interval(own)) for own in zip(*by_question, strict=True)]
        rows.append([name, *cells])
    table = markdown_table(["System", *CRITERIA], rows)
    return f"{table}\n\nRaters: {len(sheets)}. Questions: {len(key) // len(RATED)}."


def _read_ratings(sheet: Path) -> Iterator[tuple[str, list[int]]]:
    for record in read_records(str(sheet), None, ["question", "context"]):
        row = {
            column.partition(" ")[0].lower(): "" if cell is None else str(cell).strip()
            for column, cell in record["row"].items()
        }
        ratings = {name: row.get(name, "").removesuffix(".0").removesuffix(",0") for name in CRITERIA}
        for name, rating in ratings.items():
            if rating not in ("1", "2", "3", "4", "5"):
                raise ValueError(
                    f"{sheet}, item {row.get('item')}: {name} must be a whole number from 1 to 5, not {rating!r}."
                )
        yield row.get("item", ""), list(map(int, ratings.values()))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.paper.ratings", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    sheet = commands.add_parser("sheet", help="write sheet.xlsx for the raters, and key.json to keep from them")
    sheet.add_argument("run", type=Path, help="the --output of the experiments")
    sheet.add_argument("folder", type=Path, help="a new folder")
    sheet.add_argument("--questions", type=int, default=50)
    score = commands.add_parser("score", help="print Table 3")
    score.add_argument("key", type=Path)
    score.add_argument("sheets", type=Path, nargs="+", help="each rater's sheet, as xlsx or CSV")
    arguments = parser.parse_args(argv)
    try:
        if arguments.command == "score":
            print(score_sheets(arguments.key, arguments.sheets))
        elif arguments.questions < 1:
            parser.error("--questions must be at least 1")
        else:
            make_sheet(arguments.run, arguments.folder, arguments.questions, SystemRandom())
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
