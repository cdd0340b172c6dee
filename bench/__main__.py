from pathlib import Path

import click

from bench import rig
from bench.results import HEADER
from bench.scenarios import drains, latency

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        drains.async_drain,
        drains.sync_drain,
        latency.enqueue,
        latency.time_to_start,
        drains.adverse_drain,
        drains.odd_drain,
    )
}


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--rounds", default=3, show_default=True, help="Trials for each median.")
@click.option("--scale", default=1.0, help="Below 1, a quick run that is not worth publishing.")
def main(scenarios: tuple[str, ...], rounds: int, scale: float) -> None:
    """Run Deck and its peers in turn on one PostgreSQL, and print the table."""
    click.echo(HEADER)
    with rig.start(rounds, scale) as started:
        for name in scenarios or SCENARIOS:
            for row in SCENARIOS[name](started):
                click.echo(row)


main()
