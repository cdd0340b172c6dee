"""What a declared limit cannot derive must still agree with it."""

import pytest
from deck_client.ctl.limits import limits as command

from queues.limits import BREAKER, LIMITS, Rate
from tests.support.manual import ROOT

each_limit = pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.name)


@each_limit
def test_a_limit_is_set_to_each_end_of_its_range_and_no_further(api, limit):
    operator = api()
    period = {limit.period: 60} if isinstance(limit, Rate) else {}
    for inside, outside in ((limit.least, limit.least - 1), (limit.most, limit.most + 1)):
        if limit is BREAKER:
            inside, outside = ({"failures": n, "cool_down_seconds": 5} for n in (inside, outside))
        assert operator.limit(**{limit.name: inside}, **period)[limit.name] == inside
        message = operator.limit(status=422, **{limit.name: outside})["message"]
        assert limit.label.lower() in message.lower()


@each_limit
def test_a_limit_has_a_deckctl_option_and_its_range_in_the_manual(limit):
    assert limit.name in {option.name for option in command.params}
    rows = (ROOT / "docs/api.md").read_text().splitlines()
    [row] = [row for row in rows if row.startswith(f"| `{limit.name}`")]
    assert f"{limit.least:,} to {limit.most:,}" in row
