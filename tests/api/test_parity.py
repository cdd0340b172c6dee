"""Scripts can do all that the pages do. Both sides are read from the code."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module

import pytest
from deck_client.ctl import main

import queues.web
from queues.api.routes import api
from queues.filters.activity import Filters
from queues.filters.jobs import FilterForm
from queues.models import Repair
from tests.api.routes import ROUTES

# It keeps a click on a stale page from acting. A script names its pause by key.
ONLY_FOR_PAGES = {"version"}


def is_control(thing):
    """A function of `queues.controls` that acts in someone's name."""
    return (
        inspect.isfunction(thing)
        and thing.__module__.startswith("queues.controls.")
        and "principal" in inspect.signature(thing).parameters
    )


def resolved(node, module):
    match node:
        case ast.Name(name):
            return vars(module).get(name)
        case ast.Attribute(value, name) if inspect.ismodule(owner := resolved(value, module)):
            return getattr(owner, name, None)


def uses(code):
    """What a module or function names, each with the call of it if that is how it is named."""
    module, tree = inspect.getmodule(code), ast.parse(inspect.getsource(code))
    calls = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [(resolved(node, module), calls.get(node)) for node in ast.walk(tree)]


def abilities(used):
    """Each control, and each parameter that it is given. `**data` may give any."""
    for control, call in used:
        if is_control(control):
            name = f"{control.__module__}.{control.__name__}"
            yield name
            given = list(inspect.signature(control).parameters) if call else []
            if call and all(keywords := [keyword.arg for keyword in call.keywords]):
                given = given[: len(call.args)] + keywords
            yield from (f"{name}({one})" for one in given if one not in ONLY_FOR_PAGES)


def on_the_pages():
    for found in pkgutil.walk_packages(queues.web.__path__, "queues.web."):
        if not found.ispkg:
            yield from uses(import_module(found.name))


def in_the_api():
    """Only what a documented route reaches."""
    left = [
        operation.view_func
        for router in api._get_bound_routers()
        for view in router.path_operations.values()
        for operation in view.operations
        if operation.include_in_schema
    ]
    seen = set(left)
    while left:
        for thing, call in uses(left.pop()):
            yield thing, call
            if inspect.isfunction(thing) and thing.__module__.startswith("queues.api."):
                left += {thing} - seen
                seen.add(thing)


def test_every_control_on_a_page_is_in_the_api_with_all_of_its_choices():
    pages = set(abilities(on_the_pages()))
    assert "queues.controls.pauses.pause(seconds)" in pages  # The search still finds them.
    assert sorted(pages - set(abilities(in_the_api()))) == []


def test_no_page_changes_a_table_itself_where_the_test_above_would_miss_it():
    writes = re.compile(r"\.objects\b.*\.(\w*create|\w*update|delete)\(|\.(save|delete)\(")
    for found in pkgutil.walk_packages(queues.web.__path__, "queues.web."):
        assert not writes.search(inspect.getsource(import_module(found.name))), found.name


def test_every_action_on_jobs_has_a_route_for_one_job():
    routes = {f"POST /api/jobs/{{job_id}}/{one.replace('_', '-')}" for one in Repair.Action}
    assert routes <= set(map(str, ROUTES))


@pytest.mark.parametrize(
    ("form", "words"),
    [(FilterForm, "jobs list"), (FilterForm, "jobs retry"), (Filters, "activity")],
)
def test_deckctl_has_an_option_for_each_filter_of_the_page(form, words):
    command = main
    for word in words.split():
        command = command.commands[word]
    options = {option.name for option in command.params}
    assert set(form.base_fields) - options <= {"older_than"}  # It reads the pages by itself.
