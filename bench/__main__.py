import signal
from pathlib import Path

import click

from bench import chart, rig
from bench.results import HEADER
from bench.scenarios import drains, latency, load, narrow, pages

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        drains.async_drain,
        drains.sync_drain,
        drains.supervisor,
        latency.enqueue,
        latency.time_to_start,
        load.pause_storm,
        pages.overview,
        pages.page_scale,
        drains.adverse_drain,
        narrow.narrow_hold,
        load.steady,
        drains.many_queues,
        drains.large_payloads,
        drains.distant_database,
        load.bulk_retry,
        load.at_rest,
    )
}


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--rounds", default=3, show_default=True, help="Trials for each median.")
@click.option(
    "--scale", default=1.0, help="Below 1, a trial run: rows keep their full-size labels."
)
@click.option("--chart", "chart_path", type=click.Path(path_type=Path), help="Write an SVG here.")
def main(scenarios: tuple[str, ...], rounds: int, scale: float, chart_path: Path | None) -> None:
    """Run Deck and its peers in turn on one PostgreSQL, and print the table."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its servers are stopped.
    click.echo(HEADER)
    rows = []
    with rig.start(rounds, scale) as started:
        for name in scenarios or SCENARIOS:
            for row in SCENARIOS[name](started):
                click.echo(row)
                rows.append(row)
    if chart_path:
        chart_path.write_text(chart.svg(rows))


main()
