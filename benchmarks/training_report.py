"""The training benchmark's tables and plot, from whichever stages have finished."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tables import Target, format_table, format_target_table

Result = dict[str, Any]

HEADER = ("Run", "Precision", "Minutes", "Steps", "BLEU", "chrF", "Target tokens/s", "Peak GB", "First step")


def get_keras_nmt_runs(results: dict[str, Result]) -> dict[str, Result]:
    """Return the keras-nmt stages, shortest first, with their test scores at the top level like the peer's."""
    runs = {name: {**run, **run["test"]["zh-en"]} for name, run in results.items() if "test" in run}
    return dict(sorted(runs.items(), key=lambda item: item[1]["minutes"]))


def get_peer_runs(results: dict[str, Result]) -> list[Result]:
    peer_result = results.get("peer", {})
    return [{**peer_result, **checkpoint, "precision": "float32"} for checkpoint in peer_result.get("checkpoints", [])]


def format_row(name: str, run: Result) -> list[str]:
    row_template = "{precision}|{minutes:.2f}|{steps:,}|{bleu:.1f}|{chrf:.1f}|{target_tokens_per_second:,.0f}"
    first_step_cell = ""
    if "cached" in run:
        first_step_cell = f"{run['seconds_to_first_step']:.1f} s, {'cached' if run['cached'] else 'cold'}"
    return [name, *row_template.format_map(run).split("|"), f"{run['peak_gb']:.2f}", first_step_cell]


def generate_targets(results: dict[str, Result]) -> Iterator[Target]:
    keras_nmt_runs = get_keras_nmt_runs(results)
    peer_result = get_peer_runs(results)[-1] if "peer" in results else None
    if peer_result and "ours-5" in keras_nmt_runs:
        name = f"BLEU after 5 minutes ÷ OpenNMT-tf's after {peer_result['minutes']:.3g}"
        yield Target(name, keras_nmt_runs["ours-5"]["bleu"] / max(peer_result["bleu"], 0.01), "≥", 1)
    if "ours-20" in keras_nmt_runs:
        yield Target("BLEU after 20 minutes", keras_nmt_runs["ours-20"]["bleu"], "≥", 30)
    for stage, precision, limit in (
        ("speed-bfloat16", "bfloat16 (if native)", 2),
        ("speed-float32", "float32", 1),
    ):
        if peer_result and stage in keras_nmt_runs:
            ratio = keras_nmt_runs[stage]["target_tokens_per_second"] / peer_result["target_tokens_per_second"]
            yield Target(f"Tokens/s in {precision} ÷ OpenNMT-tf's, same architecture", ratio, "≥", limit)
    cold_startup_seconds = [run["seconds_to_first_step"] for run in keras_nmt_runs.values() if not run["cached"]]
    cached_startup_seconds = [run["seconds_to_first_step"] for run in keras_nmt_runs.values() if run["cached"]]
    if cold_startup_seconds:
        yield Target("Seconds to the first step, cold (slowest run)", max(cold_startup_seconds), "<", 20)
    if cached_startup_seconds and "import" in results:
        seconds_after_import = max(cached_startup_seconds) - results["import"]["seconds"]
        yield Target("Seconds to the first step beyond the import, cached (slowest run)", seconds_after_import, "<", 10)
    if keras_nmt_runs:
        yield Target("Peak memory in GB (largest run)", max(run["peak_gb"] for run in keras_nmt_runs.values()), "<", 3)


def format_report(results: dict[str, Result]) -> str:
    runs = [*(("OpenNMT-tf", run) for run in get_peer_runs(results)), *get_keras_nmt_runs(results).items()]
    notes = ["Minutes count the whole command for keras-nmt, and only the training steps for OpenNMT-tf."]
    if "import" in results:
        notes.append(f"`import tensorflow` takes {results['import']['seconds']:.1f} s.")
    notes += [f"Test BLEU: `{signature}`." for signature in sorted({run["signature"] for _, run in runs})]
    measurements = format_table(HEADER, [format_row(name, run) for name, run in runs])
    return "\n\n".join([measurements, "\n".join(notes), format_target_table(generate_targets(results))])


def plot_results(results: dict[str, Result], path: Path) -> None:
    # Imported after the runs, because a child's peak memory starts from its parent's.
    from matplotlib.figure import Figure

    default_config_runs = [run for name, run in get_keras_nmt_runs(results).items() if name.startswith("ours-")]
    curves = {
        "keras-nmt (separate runs, whole command)": default_config_runs,
        "OpenNMT-tf (steps only)": get_peer_runs(results),
    }
    if not any(curves.values()):
        return
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for label, runs in curves.items():
        minutes, bleu = [run["minutes"] for run in runs], [run["bleu"] for run in runs]
        axes.plot(minutes, bleu, marker="o", label=label)
        for point in zip(minutes, bleu, strict=True):
            axes.annotate(f"{point[1]:.1f}", point, xytext=(0, 6), textcoords="offset points", ha="center")
    axes.margins(y=0.15)
    axes.set(xlabel="Minutes", ylabel="Test BLEU, Chinese to English", xlim=(0, None), ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
