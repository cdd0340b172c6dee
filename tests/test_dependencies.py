"""What the app alone asks for, against what it imports and what the full install asks for."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.manual import ROOT

# zoneinfo imports tzdata, and each pydantic names the one pydantic-core that suits it.
BROUGHT_BY = {"zoneinfo": "tzdata", "pydantic_core": "pydantic"}


def required(folder):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    return {Requirement(line) for line in project["dependencies"]}


def imported_by_the_app():
    for path in (ROOT / "queues").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_app_requires_exactly_what_it_imports():
    owners = packages_distributions()
    modules = {BROUGHT_BY.get(module, module) for module in imported_by_the_app()}
    needed = {
        canonicalize_name(owners.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names - {"queues"}
    }

    assert {canonicalize_name(one.name) for one in required("app")} == needed


def test_the_full_install_repeats_each_of_the_apps_ranges():
    app = required("app")
    names = {one.name for one in app}

    # An extra, such as psycopg's binary build, is the site's own choice.
    assert {one for one in required(".") if one.name in names and not one.extras} == app
