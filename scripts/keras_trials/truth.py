"""FOLDER/truth.jsonl: a row a model, with its `path` (and `weights`), and `inputs` and `outputs` or an `error`."""

import json


def read_rows(folder):
    file = folder / "truth.jsonl"
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()] if file.exists() else []


def append_row(folder, row):
    with open(folder / "truth.jsonl", "a", encoding="utf-8") as file:
        file.write(json.dumps(row, sort_keys=True) + "\n")


def files_of(folder, row):
    return {key: folder / row[key] for key in ("path", "weights") if key in row}
