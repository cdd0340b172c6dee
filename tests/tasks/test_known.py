import sys
from importlib.util import LazyLoader, module_from_spec, spec_from_file_location
from types import ModuleType

from django.utils.functional import SimpleLazyObject

from queues.tasks import declared, known, task


def test_a_task_of_a_module_that_was_still_being_imported_is_found_later(monkeypatch):
    def send():
        pass

    send.__module__, send.__qualname__ = "half", "send"
    elsewhere = task(send)
    declared.forget_unimported()  # As if another backend had it.
    monkeypatch.setitem(sys.modules, "half", module := ModuleType("half"))
    monkeypatch.setattr(known, "RESCAN_SECONDS", 0)
    tasks = known.KnownTasks()
    before = tasks.paths()
    assert tasks.paths() is before

    module.send = elsewhere
    assert tasks.paths() - before == {"half.send"}


def test_the_search_for_tasks_loads_nothing_that_is_lazy(monkeypatch, tmp_path):
    (source := tmp_path / "lazy.py").write_text("raise AssertionError('imported')")
    spec = spec_from_file_location("lazy", source)
    LazyLoader(spec.loader).exec_module(lazy := module_from_spec(spec))
    loaded = []
    eager = ModuleType("eager")
    eager.client = SimpleLazyObject(lambda: loaded.append("client"))
    with monkeypatch.context() as patch:
        for name, module in {"lazy": lazy, "eager": eager, "blocked": None}.items():
            patch.setitem(sys.modules, name, module)
        known.KnownTasks().paths()

    assert loaded == []
