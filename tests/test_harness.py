import asyncio

import psycopg
import pytest
from django.contrib.auth.models import User


@pytest.mark.parametrize("run", range(2))
def test_each_test_starts_clean_and_its_writes_are_committed(database_url, run):
    User.objects.create_user("operator")

    with psycopg.connect(database_url) as other:
        assert other.execute("SELECT username FROM auth_user").fetchall() == [("operator",)]


def test_the_orm_works_beside_the_browser(page):
    page.set_content(f"<h1>{User.objects.count()}</h1>")

    assert page.inner_text("h1") == "0"


def test_the_browser_leaves_no_event_loop_behind():
    assert asyncio.run(asyncio.sleep(0, "free")) == "free"
