"""The test harness.

Every test may use the database with no mark. It runs in autocommit on real PostgreSQL, and starts
from the state `migrate` leaves. The server is an embedded one, or the one that
DECK_TEST_DATABASE_URL names (as a superuser); each pytest process gets a database of its own.

Fixtures
    database_url          this process's database
    empty_database_url    another database, with no tables, dropped after the test
    spawn(*argv, env=, cwd=)
                          a child process on the test database, killed at teardown. A `Popen` with
                          `.output()`, `.wait_for_output(text)` and `.finish()`; its output is shown
                          when the test fails. "deck" and "python" mean this environment's. In
                          `env`, None removes a variable
    server(env=)          a real `deck serve`, with `.url`, `.process`, `.stop()` and `.start()`
    browser, page         Playwright's Chromium, and a page in it
    pgbouncer_url         the test database through PgBouncer in transaction mode

Helpers, from `tests.support`
    wait_until(condition, timeout=60)    the condition's first true value
    require_program(name)                its path; skips where it is missing, fails in CI
    free_port()

Fixtures for Deck's own objects are in `tests/support/fixtures.py`.
"""

import signal

pytest_plugins = [
    "tests.support.database",
    "tests.support.processes",
    "tests.support.browser",
    "tests.support.fixtures",
    "tests.support.api",
    "tests.support.site",
    "tests.support.pgbouncer",
    "tests.support.plans",
]


def pytest_configure():
    # A background job ignores Ctrl-C, and nohup hang-ups. The children that tests signal would too.
    for number, handler in (
        (signal.SIGINT, signal.default_int_handler),
        (signal.SIGHUP, signal.SIG_DFL),
    ):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)
