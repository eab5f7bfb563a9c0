"""Links in the manual, and pointers to it from the source, lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted({page.resolve() for page in (ROOT / "docs").rglob("*.md")})
PAGES = [*MANUAL, *ROOT.glob("*.md"), ROOT / "collectors/sdk/README.md"]
SOURCE_FOLDERS = ("rca", "collectors", "rules", "dashboards", "benchmarks", "examples")
SOURCE_SUFFIXES = {".py", ".yaml", ".yml", ".html", ".js", ".sql", ".toml", ".md"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if not re.match(r"\w+:", link)]


def exists(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_exists():
    links = [(page, link) for page in PAGES for link in relative_links(page)]
    assert links
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not exists(link, page.parent, page)] == []


def test_every_page_named_in_the_source_exists():
    files = [*ROOT.iterdir(), *MANUAL, *(file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*"))]
    named = [
        (file, path)
        for file in files
        if file.suffix in SOURCE_SUFFIXES
        for path in re.findall(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    ]
    assert named
    assert [f"{file.relative_to(ROOT)}: {path}" for file, path in named if not exists(path, ROOT)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link.partition("#")[0] for link in relative_links(index)}
    assert set(MANUAL) - listed == {index}
