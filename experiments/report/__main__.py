"""Build OUT/report.md from the result files in OUT, and print a summary.

Its plots are written as PNG and PDF, and its tables to OUT/tables/ as CSV and booktabs LaTeX. A file that this command
did not write, or that was edited since, is never replaced.

--title and --runs are stored in OUT/report.json as the defaults of later calls, so that a copy of OUT gives the same
report. --runs without names goes back to all runs in OUT.
"""

from pathlib import Path

from experiments.markdown import escape_markdown
from experiments.outputs import write_outputs
from experiments.report import (
    corpus,
    ctc,
    diagnostics,
    glossary,
    minimal_pairs,
    notices,
    probe,
    reading_times,
    samples,
    scores,
    syntax,
    syntaxgym,
    thesis,
    training,
)
from experiments.report.document import REPORT_FILE, find_unrecorded_files, render_files
from experiments.report.results import Results
from lmcore.cli.command import CommandParser, run_command
from lmcore.errors import UserError
from lmcore.runtime.files import read_json, write_json

TOPICS = (
    *(notices, glossary, probe, corpus, scores, thesis, syntax, diagnostics),
    *(minimal_pairs, syntaxgym, reading_times, samples, ctc, training),
)


def _read_stored_options(path: Path) -> tuple[str, list[str]]:
    """Return the title and the run names in the report.json at `path`, both empty if it does not exist."""
    match read_json(path) if path.exists() else {"title": "", "runs": []}:
        case {"title": str(title), "runs": list(run_names)} if all(isinstance(name, str) for name in run_names):
            return title, run_names
    raise UserError(f'{path}: not report options, expected a "title" string and a "runs" list of strings')


def main() -> None:
    """Build the report of the directory named on the command line."""
    parser = CommandParser(prog="python -m experiments.report", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="a recipe's output directory, or its published copy")
    parser.add_argument("--title", help="report title (default: as stored, or else the name of OUT)")
    parser.add_argument("--runs", nargs="*", metavar="RUN", help="expected runs, in order (default: as stored, or all)")
    options = parser.parse_args()
    if not options.out.is_dir():
        raise UserError(f"{options.out}: not a directory, expected a recipe's output directory or its published copy")
    options_path, report_path = options.out / "report.json", options.out / REPORT_FILE
    stored_title, stored_run_names = _read_stored_options(options_path)
    title = options.title or stored_title or options.out.resolve().name
    run_names = stored_run_names if options.runs is None else options.runs
    results = Results(options.out, run_names)
    blocks = [block for topic in TOPICS for block in topic.build_blocks(results)]
    files = render_files([f"# Results: {escape_markdown(title)}", *blocks])
    write_outputs(options.out / "report.files.json", files, find_unrecorded_files(options.out))
    write_json(options_path, {"title": title, "runs": run_names})
    summaries = ["\n".join(topic.build_summary(results)) for topic in (probe, scores, samples, ctc)]
    print("\n" + "\n\n".join([*filter(None, summaries), f"The report is {report_path}"]))


if __name__ == "__main__":
    run_command(main)
