import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SETTING = re.compile(r"\bDECK_[A-Z_]*[A-Z]\b")


def test_the_settings_page_lists_exactly_the_settings_in_the_source():
    sources = [
        path
        for folder in ("deck", "queues", "client/deck_client")
        for path in (ROOT / folder).rglob("*.py")
    ]
    used = {name for path in sources for name in SETTING.findall(path.read_text())}
    page = (ROOT / "docs/settings.md").read_text()

    assert set(re.findall(r"^\| `(DECK_\w+)`", page, re.MULTILINE)) == used
