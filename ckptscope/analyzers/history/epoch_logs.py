"""What Keras's callbacks leave of each epoch: CSVLogger's table, and the metrics in ModelCheckpoint's file names."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator

from ckptscope.analyzers.history.scalars import Point, RunLog, Stretch, add_stretch
from ckptscope.formats.text_file import encoding_of, read_text
from ckptscope.model import wording
from ckptscope.storage.files import File

_LOSS = re.compile(r"loss(?![_ ]?scal)|cost|cross_?entropy|xent", re.IGNORECASE)
_LOG_NAME = re.compile(r"\.(csv|tsv|log|txt)\b", re.IGNORECASE)
_HEADER = re.compile(
    r"""^[ "]*epoch[ "]*([,;\t|]).*|^.*([,;\t|])[ "]*epoch[ "]*(?:\2.*)?$""", re.IGNORECASE | re.MULTILINE
)
_HEAD_BYTES = 4096
_NO_SCALAR = re.compile(r"\s*(n/?a)?\s*$|.*\[", re.IGNORECASE)
_VALUE = r"(\d+\.\d{2,}|nan|inf)(?![a-z\d])"
_NAMED_VALUE = re.compile(rf"((?:val?[_-]?)?(?:loss|accuracy|acc|auc|mae|mse|iou|dice))[_=.-]?{_VALUE}", re.IGNORECASE)
_BARE_VALUE = re.compile(rf"(?<=\d)[_-]{_VALUE}(?=\D*$|\.(h5|hdf5|weights\.h5)$)")
_EPOCH = re.compile(r"(?:epoch|ep)[_=-]?(\d{1,9})|(\d{1,9})[^a-z\d]*$", re.IGNORECASE)
UNNAMED = "monitored value"


def is_loss(tag: str) -> bool:
    return bool(_LOSS.search(tag))


def _header(text: str) -> re.Match[str] | None:
    return next((match for match in _HEADER.finditer(text[:_HEAD_BYTES]) if is_loss(match[0])), None)


def is_csv_log(file: File, *, is_given: bool = False) -> bool:
    """Whether it has a header with an `epoch` and a loss. In a folder, only files with a log's name are opened."""
    head = file.head(_HEAD_BYTES) if is_given or _LOG_NAME.search(file.name) else b""
    return bool(_header(head.decode(encoding_of(head), "replace").replace("\r", "\n")))


def _number(cell: str, separator: str) -> float | None:
    """Where commas do not separate the cells, a spreadsheet writes them for the decimal point."""
    try:
        return float(cell if separator == "," else cell.replace(",", "."))
    except ValueError:
        return None


def _rows(path: str, unchecked: list[str]) -> Iterator[tuple[int, dict[str, float]]]:
    text = io.StringIO(read_text(path, "a training log", "replace"), newline=None).read()
    if not (header := _header(text)):
        return
    separator, left_out = header[1] or header[2], []
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=separator, skipinitialspace=True)
    above = text.count("\n", 0, header.start())
    try:
        names = ["epoch" if name.strip().lower() == "epoch" else name.strip() for name in next(reader)]
        for row in reader:
            # A metric with a value for each class is a list, and no scalar.
            cells = {n: c.strip() for n, c in zip(names, row, strict=False) if n and not _NO_SCALAR.match(c)}
            values = {n: number for n, c in cells.items() if (number := _number(c, separator)) is not None}
            is_row = values.get("epoch", 0.5).is_integer() and not "".join(row[len(names) :]).strip()
            if cells and cells.get("epoch") != "epoch" and not (is_row and len(values) == len(cells)):
                left_out.append(f"{above + reader.line_num:,}")
            if is_row:
                yield int(values.pop("epoch")), values
    except csv.Error as error:
        unchecked.append(f"{path} from line {above + reader.line_num:,} on: {error}")
    if left_out:
        unchecked.append(f"{path}: cells that are no numbers, or fit no column, in line {wording.listed(left_out)}")


def read_csv_log(run: str, file: File, unchecked: list[str]) -> RunLog:
    """With `append=True`, an epoch that comes again is a restart."""
    log, stretches, last = RunLog(unit="epoch", source=file.name), [Stretch(None)], -1
    for epoch, values in _rows(file.path, unchecked):
        if epoch <= last:
            stretches.append(Stretch(None))
        for tag, value in values.items():
            stretches[-1].points[tag].append(Point(epoch, value, None))
        last = epoch
    for stretch in stretches:
        add_stretch(stretch, run, log)
    return log


def metrics_in_name(name: str) -> tuple[int, dict[str, float]] | None:
    """The epoch and the metrics in `ep003-val_loss0.52.h5`, or in `weights.03-0.52.h5`, which names no metric."""
    matches = list(_NAMED_VALUE.finditer(name))
    values = {match[1].lower(): float(match[2]) for match in matches}
    if not matches and (bare := _BARE_VALUE.search(name)):
        matches, values = [bare], {UNNAMED: float(bare[1])}
    epoch = matches and (_EPOCH.search(name[: matches[0].start()]) or _EPOCH.match(name, matches[-1].end() + 1))
    return (int(epoch[1] or epoch[2]), values) if epoch else None


def read_names(names: Iterable[str]) -> RunLog:
    log = RunLog(unit="epoch", source="the checkpoints' names")
    for epoch, values in sorted(filter(None, map(metrics_in_name, names)), key=lambda found: found[0]):
        for tag, value in values.items():
            log.points[tag].append(Point(epoch, value, None))
    return log
