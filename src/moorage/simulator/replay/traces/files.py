"""From a file to its trace."""

import json
from pathlib import Path

from bs4.dammit import UnicodeDammit

from moorage.manifests.content import name_of, unpacked_content_of
from moorage.model.errors import UserError
from moorage.simulator.replay.traces.job_table import read_csv
from moorage.simulator.replay.traces.options import Format, TraceOptions
from moorage.simulator.replay.traces.swf import read_swf
from moorage.simulator.replay.traces.trace import Trace

SIZE_MAX = 256 * 2**20  # Unpacked.

_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_FORMATS = {".swf": Format.SWF, ".csv": Format.CSV, ".tsv": Format.CSV, ".sacct": Format.SACCT}


def format_of(path: Path) -> Format | None:
    """None for what is no trace by its name."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOKS:
        raise UserError(f"{path} is a workbook; save its sheet of jobs as CSV")
    return _FORMATS.get(suffix)


def read_trace(path: Path, form: Format, options: TraceOptions) -> Trace:
    """Raises `UserError`."""
    trace = Trace(name_of(path), options.jobs_max)
    if form is Format.SWF:
        read_swf(trace, _text_of(path))
    else:
        read_csv(trace, _text_of(path), options, is_from_slurm=form is Format.SACCT)
    trace.conclude(skips_bad_rows=options.skips_bad_rows)
    return trace


def _text_of(path: Path) -> str:
    content = unpacked_content_of(path, SIZE_MAX)
    if len(content) > SIZE_MAX:
        raise UserError(f"{path} is larger than {SIZE_MAX >> 20} MiB; split it")
    # Windows-1252 is Excel's plain "CSV". The encodings are tried in order, so valid Unicode is never second-guessed.
    return UnicodeDammit(content, [json.detect_encoding(content), "windows-1252"]).unicode_markup or ""
