"""Make the tables and plots from saved results."""

import argparse
import re
from pathlib import Path

from .plots import draw
from .tables import read_results, tables

_PLACE = re.compile(r"<!-- table (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def filled(page: str, made: dict[str, str]) -> str:
    """With each table between its `<!-- table NAME -->` and the next `<!-- end -->`."""
    return _PLACE.sub(lambda place: f"<!-- table {place[1]} -->\n{made[place[1]]}\n<!-- end -->", page)


def write_report(results_folder: Path, page: Path) -> None:
    """Fill in a page that has places for the tables, or start one. The plots go in a folder of the page's name."""
    results, plots = read_results(results_folder), page.with_suffix("")
    if not any(results.values()):
        raise ValueError(f"{results_folder} holds no results.")
    made = tables(results)
    if page.exists() and not _PLACE.search(page.read_text(encoding="utf-8")):
        raise ValueError(f"{page} has no place for a table. Name a new file.")
    plots.mkdir(parents=True, exist_ok=True)
    draw(results["PubMed"], plots)
    if not page.exists():
        places = [f"## {name}\n\n<!-- table {name} -->\n<!-- end -->\n" for name in made]
        images = [f"![{plot.stem}]({plots.name}/{plot.name})\n" for plot in sorted(plots.glob("figure-*.png"))]
        page.write_text("\n".join(places + images), encoding="utf-8")
    page.write_text(filled(page.read_text(encoding="utf-8"), made), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.paper.report", description=__doc__)
    parser.add_argument("results", type=Path, help="a run's `results` folder")
    parser.add_argument("page", type=Path, help="a Markdown file to start or to bring up to date")
    arguments = parser.parse_args()
    try:
        write_report(arguments.results, arguments.page)
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")
