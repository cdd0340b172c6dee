import signal
from pathlib import Path

import click

from bench import chart, rig
from bench.results import HEADER
from bench.scenarios import (
    drains,
    enqueues,
    groups,
    http,
    latency,
    load,
    narrow,
    page_scale,
    pages,
    real_jobs,
    snapshot,
)

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        drains.async_drain,
        real_jobs.receivers,
        drains.sync_drain,
        real_jobs.orm_default,
        real_jobs.orm_pool,
        real_jobs.async_orm,
        real_jobs.cpu_bound,
        groups.many_groups,
        groups.huge_group,
        drains.supervisor,
        enqueues.enqueue,
        enqueues.bulk_enqueue,
        latency.time_to_start,
        http.http_worker,
        load.pause_storm,
        pages.overview,
        page_scale.page_scale,
        drains.adverse_drain,
        narrow.narrow_hold,
        load.steady,
        snapshot.open_snapshot,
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
@click.option("--only-deck", is_flag=True, help="Leave the peers out, as when tuning.")
@click.option("--chart", "chart_path", type=click.Path(path_type=Path), help="Write an SVG here.")
def main(
    scenarios: tuple[str, ...], rounds: int, scale: float, only_deck: bool, chart_path: Path | None
) -> None:
    """Run Deck and its peers in turn on one PostgreSQL, and print the table."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its servers are stopped.
    click.echo(HEADER)
    rows = []
    with rig.start(rounds, scale, only_deck) as started:
        for name in scenarios or SCENARIOS:
            for row in SCENARIOS[name](started):
                click.echo(row)
                rows.append(row)
    if chart_path:
        chart_path.write_text(chart.svg(rows))


main()
