import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page, language="sh"):
    """The code blocks of a page, whose path is from the project's root."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def answers(child):
    """The JSON answers that an example printed."""
    return [json.loads(text) for text in child.finish().replace("}{", "}\n{").split("\n")]
