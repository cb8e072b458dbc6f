"""Train and score a grid of settings at equal budget, into one table. Run it again to resume."""

import argparse
import logging
from pathlib import Path

from keras_nmt.cli.options import add_corpus_options, build_config_overrides
from keras_nmt.errors import UserError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("grid", type=Path, metavar="GRID.yaml", help="what to vary; see docs/evaluation.md")
    add_argument(
        "--out", type=Path, metavar="DIR", help="for the runs and the table (default: checkpoints/ablation-<GRID>)"
    )
    add_argument("--minutes", dest="training.minutes", type=float, metavar="N", help="per run")
    add_argument("--epochs", dest="training.epochs", type=float, metavar="N", help="per run")
    add_argument("--steps", dest="training.steps", type=int, metavar="N", help="per run")
    add_argument("--on", choices=("dev", "test"), default="dev", help="the pairs to score on (default: dev)")
    add_argument("--dry-run", action="store_true", help="check the grid and the data, list the runs, and train nothing")
    add_argument("--json", action="store_true", help="print the table as JSON")
    add_corpus_options(parser)


def run_command(args: argparse.Namespace) -> None:
    from keras_nmt import runtime
    from keras_nmt.evaluation.tables import format_table
    from keras_nmt.experiments.ablation import plan_runs, run_ablation
    from keras_nmt.experiments.grid import Grid

    runtime.tune_process()
    grid = Grid.load(args.grid, build_config_overrides(args))
    output_directory = args.out or Path("checkpoints", f"ablation-{args.grid.stem}")
    budget = " or ".join(f"{amount:g} {unit}" for unit, amount in grid.budget.items())
    logger.info(
        f"Training runs: {len(grid.training_points)}, of {budget} each. Decoding variants: {len(grid.decoding_points)}."
    )
    if args.dry_run:
        runs = plan_runs(grid, output_directory, args.on)
        print(format_table([(str(run.path), run.status, run.point.name) for run in runs]))
        return
    try:
        table, failed_runs = run_ablation(grid, output_directory, args.on)
    except KeyboardInterrupt:
        logger.info("To resume the grid, run the same ablate command again.")
        raise
    if table.rows:
        header = table.get_header()
        numeric_columns = range(header.index("parameters"), len(header))
        print(table.model_dump_json() if args.json else format_table([header, *table.format_cells()], numeric_columns))
        logger.info(
            f"Scored on {table.sentences:,} {args.on} pairs. "
            f"The table is in {output_directory}, as ablation.tsv and ablation.json."
        )
    if failed_runs:
        names = "; ".join(run.point.name or str(run.path) for run in failed_runs)
        raise UserError(f"Training failed, for the reasons above: {names}. Run the command again to retry.")
