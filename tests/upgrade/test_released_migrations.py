import hashlib

import pytest

from tests.support.manual import ROOT
from tests.upgrade.releases import RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_released_migration_is_never_edited(release):
    """Databases have run it as it was. Add a new migration instead."""
    for name, checksum in release.migrations.items():
        source = (ROOT / f"queues/migrations/{name}.py").read_bytes()
        assert hashlib.sha256(source).hexdigest() == checksum, name
