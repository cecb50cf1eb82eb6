"""Add output checksums to the stage records of earlier versions, which have none."""

from pathlib import Path

from experiments.runner.stage import Stage, compute_checksum
from experiments.runner.training_options import has_trained_run


def upgrade_records(stages: list[Stage]) -> None:
    """Record the current outputs of each finished stage of `stages` whose record lacks checksums."""
    for stage in stages:
        record = stage.read_record()
        if record.get("state") != "done" or "outputs" in record:
            continue
        # A recipe may now express the same settings with other options, and a run may no longer have its checkpoint.
        key = stage.compute_key() if has_trained_run(stage) else record["key"]
        is_done = key == stage.compute_key() and stage.has_intact_outputs()
        outputs: dict[Path, str | None] = {}
        for path in stage.read_outputs():
            is_unmodified = path.stat().st_size and (is_done or path.stat().st_mtime <= record["time"])
            outputs[path] = compute_checksum(path) if is_unmodified else None
        stage.write_record("done", key, False, outputs)
