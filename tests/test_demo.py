"""The demo and the `--html` page, in real Chromium."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import free_port, invented_records

from modeling_msg.app import explain
from modeling_msg.app.samples import SAMPLES

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUESTION, DOCUMENT = SAMPLES[0]
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> "
MARKUP += "<b>**bold**</b> ${window.ran = 1} {{x}} $a$ &amp;"
MARKED_UP = DOCUMENT.replace("Sleep quality improved", f"Sleep quality {MARKUP} improved")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not (CHROMIUM or Path(playwright.chromium.executable_path).exists() or os.environ.get("CI")):
            pytest.skip("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that gets nothing from beyond this machine. `page.outside` lists what it asked for."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.outside = []
    page.route(
        lambda url: not url.startswith(("http://127.0.0.1:", "file:")),
        lambda route: (page.outside.append(route.request.url), route.abort()),
    )
    expect.set_options(timeout=30_000)
    yield page
    page.close()


@pytest.fixture(scope="module")
def url(browser):
    port = free_port()
    with subprocess.Popen([sys.executable, "-m", "msgqa", "demo", "--port", str(port)]) as demo:
        try:
            for _ in range(240):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=5).close()
                    break
                except OSError:
                    assert demo.poll() is None
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            demo.kill()


def submit(page, question, document):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Document").fill(document)
    page.get_by_role("button", name="Answer", exact=True).click()


def assert_shows(page, result, document):
    expect(page.locator(".msg-answer")).to_have_text(result["answer"])
    assert page.locator(".msg-source").text_content() == document
    evidence = sorted(result["evidence"], key=lambda sentence: sentence["start"])
    marks = page.locator(".msg-source mark").evaluate_all("marks => marks.map(m => [m.textContent, m.className])")
    assert marks == [[sentence["text"], f"msg-hop-{sentence['hop']}"] for sentence in evidence]
    words = page.locator(".msg-answer span").evaluate_all("words => words.map(w => [w.textContent, w.className])")
    assert words == [[result["answer"][w["start"] : w["end"]], f"msg-{w['view']}"] for w in result["views"]]
    assert page.locator(".msg-view :is(script, img, b, strong)").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.outside == []


def test_clicking_an_example(page, url, ask):
    page.goto(url)
    page.get_by_role("button", name="A daily walk and sleep").click()
    assert_shows(page, ask(QUESTION, DOCUMENT, return_views=True), DOCUMENT)
    legend = page.locator(".msg-legend").first.locator("span")
    expect(legend).to_have_count(3)
    assert len(set(legend.evaluate_all("keys => keys.map(k => getComputedStyle(k).borderBottomStyle)"))) == 3
    assert page.evaluate("window.gradio_config.analytics_enabled") is False


def test_markup_stays_text_in_the_demo(page, url, ask):
    page.goto(url)
    submit(page, QUESTION, MARKED_UP)
    assert_shows(page, ask(QUESTION, MARKED_UP, return_views=True), MARKED_UP)


def test_empty_and_oversized_input(page, url):
    page.goto(url)
    for question, document, message in [
        ("", DOCUMENT, "question is empty"),
        (QUESTION, "a " * 100_001, "limit is 100,000"),
    ]:
        submit(page, question, document)
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_the_html_page(page, msgqa, ask, tmp_path):
    question = f"{QUESTION} </title><img src=x>"
    (tmp_path / "document.txt").write_text(MARKED_UP)
    msgqa("answer", "-q", question, tmp_path / "document.txt", "--html", "--output", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.title() == question
    assert_shows(page, ask(question, MARKED_UP, return_views=True), MARKED_UP)


def test_the_notebook_view_says_what_was_not_read(page, ask):
    document = " ".join([*(record["context"] for record in invented_records(80)), DOCUMENT])
    page.set_content(explain(ask, QUESTION, document)._repr_html_())
    expect(page.locator(".msg-gap").first).to_contain_text("words not read")
    expect(page.locator(".msg-source mark")).to_have_count(3)
