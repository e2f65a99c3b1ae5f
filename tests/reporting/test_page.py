"""The HTML report, as a browser builds it."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pandas as pd
import pytest

import rled
from rled.reporting.page import Page
from tests.tables import corridor, tips

COLUMN = "<script>document.title='run'</script>"
RIGHT = '"><b id="injected">{{ 7*7 }}'
LOG = pd.DataFrame(corridor()).rename(columns={"room": COLUMN, "next_room": f"next_{COLUMN}"}).replace("right", RIGHT)
DEMOS = pd.DataFrame({COLUMN: [0, 1], "action": RIGHT})


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)
        self.ids = [value for name, value in self.attributes if name == "id"]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_chromium_the_page_is_whole_and_users_text_stays_text(tmp_path):
    rled.fit(DEMOS, LOG, algo="lspi", gamma=0.9, report=tmp_path / "report.html")
    command = ["chromium", "--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    command += [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # its sandbox refuses to run as root
    done = subprocess.run(
        [*command, "--dump-dom", (tmp_path / "report.html").as_uri()], capture_output=True, timeout=120
    )
    page = Document(done.stdout.decode())
    assert page.ids == [
        "answer",
        "given",
        "rules",
        "actions",
        "overlap",
        "budget",
        "next",
        "method",
        "estimates",
        "learner",
        "tables",
    ]
    assert "script" not in page.tags
    assert not {"src", "href"} & {name for name, _ in page.attributes}
    for text in (COLUMN, RIGHT, "0.6561", "does better than the logged behaviour", "on 100% of the 2 demonstrations"):
        assert text in page.text


def test_each_command_writes_the_sections_that_it_can(tmp_path):
    path = tmp_path / "report.html"
    policy = rled.fit(DEMOS, algo="clone", report=path)
    assert "There is no estimate" in Document(path.read_text()).text
    rled.evaluate(policy, LOG, report=path)
    assert "rules" in Document(path.read_text()).ids
    rled.compare(DEMOS, LOG, algos=["lspi"], report=path)
    assert Document(path.read_text()).ids[0] == "comparison"


@pytest.mark.parametrize(("lead_over_constant", "is_offered"), [(0.1, True), (30.0, False)])
def test_a_single_action_is_offered_only_if_it_seems_no_worse_than_today(lead_over_constant, is_offered, tmp_path):
    log = tips()
    result = rled.evaluate(rled.fit(log=log, quiet=True), tips(3000)[600:], quiet=True)
    unsure = replace(result.gain_over_constant, estimate=lead_over_constant, ci_low=-1.0, ci_high=60.0)
    Page("policy", evaluation=replace(result, gain_over_constant=unsure)).write(tmp_path / "report.html")
    assert ("may do as well" in (tmp_path / "report.html").read_text()) == is_offered
