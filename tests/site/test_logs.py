import json
import logging

import pytest

from deck.site.logs import JsonFormatter, TextFormatter

FORGED = "x\n2027-01-01T00:00:00.000+00:00 INFO queues resumed\r\u2028\x1b[2K\udc80"


def record(message="paused", error=None, **fields):
    exc_info = (type(error), error, None) if error else None
    return logging.makeLogRecord(
        {
            "name": "queues",
            "levelname": "INFO",
            "msg": message,
            "fields": fields,
            "exc_info": exc_info,
        }
    )


def test_text_shows_the_event_and_its_fields():
    line = TextFormatter().format(record(queue="emails", seconds=15, reason="vendor down"))

    assert line.endswith(' INFO queues paused queue=emails seconds=15 reason="vendor down"')


@pytest.mark.parametrize("formatter", [TextFormatter(), JsonFormatter()])
def test_no_text_can_start_a_line_of_its_own(formatter):
    first, *rest = formatter.format(record(FORGED, ValueError(FORGED), reason=FORGED)).splitlines()

    assert first.isprintable()
    assert all(line.startswith("    ") and line.isprintable() for line in rest)


def test_json_keeps_fields_as_data_and_lets_none_replace_the_event():
    entry = json.loads(JsonFormatter().format(record(reason=FORGED, event="resumed", seconds=15)))

    assert (entry["event"], entry["reason"], entry["seconds"]) == ("paused", FORGED, 15)
