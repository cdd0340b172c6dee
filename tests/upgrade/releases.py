"""The releases that today's code must upgrade from. To add one, add it to `RELEASES`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    # The SHA-256 of each migration that it was the first to ship, in order.
    migrations: dict[str, str]
    # Its "table" or "table.column", and what that table or column is called today.
    renamed: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        return self.version

    @property
    def last_migration(self):
        return list(self.migrations)[-1]


RELEASES = [
    Release(
        "0.1",
        commit="884857c94ddfc017cc7820beaf30ac37ecc6154e",
        migrations={
            "0001_initial": "04a7afd71d7660a2fa16c205cd73b990891fa5973d1495fc08e557ecf30e8cfd",
        },
        renamed={
            "deck_build_drain.drained_at": "started_at",
            "deck_build_drain.drained_by": "started_by",
        },
    ),
]
