"""Finding jobs by a value in their arguments."""

import json
import random

import pytest
from django.db import connection

from queues.errors import Invalid
from queues.repairs import matching, values
from tests.support.deck import add_jobs
from tests.support.repairs import failed, where

PAYLOADS = {
    "number": '{"args":[42],"kwargs":{}}',
    "text": '{"args":[],"kwargs":{"order_id":"42"}}',
    "float": '{ "deep" : [ {"price": 42.0 } ,\n 12.50 ] }',
    "bare": " 42 ",
    "others": '{"42":[142,420,-42,4.2,42.5,"1,42,3","a\\",42,\\"b","order-42",":42}"]}',
    "escaped": '{"args":["Zo\\u00eb M\\u00FCller","\\ud83d\\ude00","a\\/b \\u003cc\\u003e"]}',
    "raw": '["Zoë Müller","😀","東京"]',
    "odd": '["\\u0000","\\ud800",1e999999,"50% (a+b).*","say \\"hi\\"","C:\\\\new"," pad ","*"]',
    "mail": '{"to":"Ada@example.com","urgent":true,"cc":null,"q":"a=b"}',
    "large": json.dumps({"text": "x" * 300_000, "last": "needle"}),
}
FORTY_TWO = "number text float bare"
FOUND = {
    "42": FORTY_TWO,
    "  42\t": FORTY_TWO,
    '"42"': FORTY_TWO,
    "' 42 '": FORTY_TWO,
    "42.00": "number float bare",
    "12.5": "float",
    "-42": "others",
    "2": "",
    "3": "",
    "order_id=42": "text",
    '"order_id": "42"': "text",
    "price = 42": "float",
    "id=42": "",
    "order_id": "",
    "a=b": "mail",
    "Zoë Müller": "escaped raw",
    "\u201czoË müller\u201d": "escaped raw",
    "Zoë   Müller": "escaped raw",
    "Zoe\u0308 Mu\u0308ller": "escaped raw",
    '"Zo\\u00eb M\\u00fcller"': "escaped raw",
    "Zoe Muller": "",
    "😀": "escaped raw",
    "東京": "raw",
    "a/b <c>": "escaped",
    "ada@EXAMPLE.com": "mail",
    "ada": "",
    "ada*": "mail",
    "*@example.com": "mail",
    "*müll*": "escaped raw",
    "*00e*": "",
    "True": "mail",
    "cc=None": "mail",
    '"50% (a+b).*"': "odd",
    'say "hi"': "odd",
    "C:\\new": "odd",
    '" pad "': "odd",
    '"*"': "odd",
    '"\\u0000"': "odd",
    '"\\ud800"': "odd",
    "1e999999": "odd",
    "needle": "large",
    ",": "",
    "é" * values.LONGEST: "",
    "a=" + "😀" * (values.LONGEST - 2): "",
}


def ids(found):
    return [match.id for match in found.matches]


def test_what_people_type_finds_whole_values_however_json_spells_them():
    name_of = {add_jobs(payload=payload)[0]: name for name, payload in PAYLOADS.items()}
    found = {
        typed: " ".join(
            map(name_of.get, ids(matching.find(where("waiting", argument=typed), 50, 10_000)))
        )
        for typed in FOUND
    }
    assert found == FOUND


def test_any_text_is_found_by_itself_and_finds_no_other():
    chance = random.Random(0)
    letters = "ab1 \"\\/,:[]{}()*+?.|^$-='%é東😀\n\t#&~"
    texts = sorted({f"x{''.join(chance.choices(letters, k=4))}x" for _ in range(40)})
    for text in texts:
        for ascii_only in (True, False):
            add_jobs(
                task=str(texts.index(text)), payload=json.dumps([text], ensure_ascii=ascii_only)
            )
    for index, text in enumerate(texts):
        typed = json.dumps(text, ensure_ascii=False)
        wanted = matching.find(where("waiting", task=str(index)), 50, 10_000)
        assert ids(matching.find(where("waiting", argument=typed), 50, 10_000)) == ids(wanted)


@pytest.mark.parametrize("typed", ["*", " ** ", "a\0b", "x" * (values.LONGEST + 1)])
def test_what_cannot_be_searched_for_is_refused(typed):
    with pytest.raises(Invalid, match=r"value|argument"):
        where(argument=typed)


def test_large_payloads_spend_the_budget_and_the_search_goes_on_from_there():
    oldest = failed(payload=json.dumps(["x" * 20_000, "needle"]))
    failed(30, payload=json.dumps(["x" * 20_000]))
    wanted, after, pages = where(argument="needle"), None, []
    while not pages or after:
        pages.append(matching.find(wanted, 50, 100, after))
        after = pages[-1].next
    assert [job for page in pages for job in ids(page)] == oldest
    assert pages[0].gave_up and len(pages) >= 6
    assert (matching.count(wanted, 100).known, matching.count(wanted, 1000)) == (False, 1)


def test_the_value_is_in_no_statement_that_postgresql_might_log():
    sent = []

    def note(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        sent.append(context["cursor"].cursor._query.query)
        return result

    expected = failed(payload='["s3cret"]')
    with connection.execute_wrapper(note):
        assert ids(matching.find(where(argument="s3cret"), 50, 100)) == expected
    assert any(b"strpos" in sql for sql in sent) and not any(b"s3cret" in sql for sql in sent)
