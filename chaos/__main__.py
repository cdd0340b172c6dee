import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click

from chaos import run
from chaos.checks import judge
from chaos.database import SAFEGUARDS
from chaos.exercise import figures, shortfalls
from chaos.waiting import Stuck

EXAMPLES = 5


@click.command()
@click.option("--seed", type=int, help="Picks the faults, controls and jobs. Default: random.")
@click.option("--jobs", type=click.IntRange(3000), default=100_000, show_default=True)
@click.option(
    "--without",
    type=click.Choice(list(SAFEGUARDS)),
    multiple=True,
    help="Remove a safeguard from the run's own database, to see the checker fail.",
)
def main(seed: int | None, jobs: int, without: tuple[str, ...]) -> None:
    """Run jobs while controls change and processes fail, then check Deck's guarantees."""
    seed = random.randrange(1_000_000) if seed is None else seed
    folder = Path(tempfile.mkdtemp(prefix="deck-chaos-"))
    click.echo(f"Seed {seed}, {jobs:,} jobs, in {folder}")
    for number in run.INTERRUPTS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        evidence = run.run(folder, seed, jobs, without)
    except Stuck as error:
        raise click.ClickException(f"{error} The logs are in {folder}.") from None
    except SystemExit:
        shutil.rmtree(folder)
        raise

    counted = figures(evidence)
    for name, count in counted.items():
        click.echo(f"{count:>9,}  {name}")
    verdicts = judge(evidence) | {"The run put all of these to the test": shortfalls(counted)}
    for promise, breaches in verdicts.items():
        click.echo(f"FAILED  {promise} ({len(breaches)})" if breaches else f"ok      {promise}")
        for breach in breaches[:EXAMPLES]:
            click.echo(f"          {breach}")
    if any(verdicts.values()):
        raise click.ClickException(f"Seed {seed} failed. The logs and the data are in {folder}.")
    shutil.rmtree(folder)


main()
