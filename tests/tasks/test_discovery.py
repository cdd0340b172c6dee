import sys
from types import SimpleNamespace

import pytest
from django.apps import AppConfig, apps

from queues.tasks import declared, discovery

TASK = "from queues.tasks import task\n@task\ndef send(): pass\n"


@pytest.fixture
def blog(tmp_path, monkeypatch):
    """Writes an app's files, and returns those of its tasks that discovery then finds."""

    def discover(files):
        for name, text in {"__init__.py": "", **files}.items():
            (path := tmp_path / "blog" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        installed = [*apps.get_app_configs(), AppConfig.create("blog")]
        monkeypatch.setattr(discovery, "apps", SimpleNamespace(get_app_configs=lambda: installed))
        discovery.import_tasks()
        paths = (task.module_path for task in declared.all_tasks())
        return {path for path in paths if path.startswith("blog.")}

    yield discover
    for name in [name for name in sys.modules if name.split(".")[0] == "blog"]:
        del sys.modules[name]
    declared.forget_unimported()


def test_the_modules_inside_an_apps_tasks_package_are_found_and_no_others(blog):
    files = ["tasks/__init__", "tasks/digest", "tasks/feeds/__init__", "tasks/feeds/rss", "emails"]

    assert blog({f"{name}.py": TASK for name in files}) == {
        "blog.tasks.send",
        "blog.tasks.digest.send",
        "blog.tasks.feeds.send",
        "blog.tasks.feeds.rss.send",
    }


def test_tests_and_scripts_in_a_tasks_package_are_not_imported(blog):
    files = ["__main__", "conftest", "tests/__init__", "test_digest", "digest_test", "testimonials"]

    assert blog({f"tasks/{name}.py": TASK for name in files}) == {"blog.tasks.testimonials.send"}


@pytest.mark.parametrize("line", ["import no_such_library", "raise SystemExit(2)"])
def test_a_broken_module_in_a_tasks_package_is_logged_and_none_of_its_tasks_is_known(
    blog, caplog, line
):
    assert blog({"tasks/broken.py": TASK + line, "tasks/digest.py": TASK}) == {
        "blog.tasks.digest.send"
    }
    assert [record.fields["module"] for record in caplog.records] == ["blog.tasks.broken"]


def test_a_broken_module_stays_unknown_when_another_imports_it_again(blog):
    files = {"broken": f"{TASK}1 / 0", "caller": "from . import broken", "digest": TASK}

    assert blog({f"tasks/{name}.py": text for name, text in files.items()}) == {
        "blog.tasks.digest.send"
    }


def test_a_broken_tasks_module_stops_the_worker_from_starting(blog):
    with pytest.raises(ModuleNotFoundError, match="no_such_library"):
        blog({"tasks.py": "import no_such_library"})
