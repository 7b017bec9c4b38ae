# SPDX-License-Identifier: GPL-2.0-or-later
"""What the docs point to exists: pages, headings and source files."""

import re
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
PAGES = [*TREE.glob("*.md"), *TREE.glob("docs/**/*.md")]
SOURCE = re.compile(r"`((?:base|ctl|daemon|kmod|lib|mk|runtime|tests|translator|uapi)/[\w./-]*)`")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`.*?`", "", prose(page)))]
    assert links
    assert [pair for pair in links if not leads_somewhere(*pair)] == []


def test_source_files():
    names = [(page, name) for page in PAGES for name in SOURCE.findall(prose(page))
             if "NAME" not in name]
    assert names
    assert [(page, name) for page, name in names if not (TREE / name).exists()] == []
