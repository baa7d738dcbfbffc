"""Loads a model's weights into an edited copy, in the Keras of this Python: python pairs.py FOLDER FIRST_SEED COUNT

Each variable is filled with a number of its own, so the loaded values show where every one went. FOLDER/loads.jsonl
gets a row a load. Run it in Keras 2.15 first and in Keras 3 after, with the same seeds: Keras 3 then also loads the
files of Keras 2.
"""

import copy
import itertools
import json
import os
import sys

import numpy as np

from comparing import one_line
from dice import Dice
from installed import GENERATION, clear_session, keras

LOADS_A_PAIR = 6
WHOLE_MODELS = ["model.h5", "model.keras"]
FILES = {2: WHOLE_MODELS + ["weights_only.h5", "model.weights.h5", "ckpt"], 3: WHOLE_MODELS + ["model.weights.h5"]}
ANY_RANK = ["Dense"] * 4 + ["BatchNormalization"] * 2 + ["LayerNormalization", "Dropout", "PReLU"]
KINDS = {
    3: ANY_RANK + ["Conv1D", "Conv1D", "LSTM", "GRU", "Bidirectional", "TimeDistributed"],
    4: ANY_RANK + ["Conv2D"] * 3 + ["SeparableConv2D", "DepthwiseConv2D", "Conv2DTranspose"],
}


class Design(Dice):
    """A model as plain data: a trunk of layers, some of them models, and perhaps two heads."""

    def __init__(self, seed):
        Dice.__init__(self, seed)
        self.numbers = itertools.count(1)
        self.rank, self.is_named, self.is_sequential = self.pick(3, 4), self.chance(0.7), self.chance(0.5)
        self.trunk = [self.nested() if self.chance(0.2) else self.layer() for _ in range(self.between(2, 4))]
        self.heads = [self.layer("Dense") for _ in range(1 if self.is_sequential else self.between(1, 2))]

    def layer(self, kind=None):
        number, kind = next(self.numbers), kind or self.pick(*KINDS[self.rank])
        name = "part" + chr(ord("a") + number)
        return {"number": number, "name": name, "kind": kind, "size": self.pick(3, 3, 4), "frozen": self.chance(0.05)}

    def nested(self, layers=None):
        layers = layers or [self.layer() for _ in range(self.between(1, 3))]
        return dict(self.layer(self.pick("Sequential", "Functional")), layers=layers, frozen=self.chance(0.3))

    def any_place(self):
        lists = [self.trunk, self.trunk] + [part["layers"] for part in self.trunk if "layers" in part]
        parts = self.pick(*lists)
        return parts, self.between(0, len(parts) - 1)

    def edit(self):
        how = self.pick("freeze", "insert", "remove", "reorder", "rename", "nest", "resize", "retype", "rebuild")
        parts, at = self.any_place()
        part = parts[at]
        if how == "freeze":
            part["frozen"] = not part["frozen"]
        elif how == "insert":
            parts.insert(at + self.between(0, 1), self.layer())
        elif how == "remove" and len(parts) > 1:
            del parts[at]
        elif how == "reorder" and self.is_named:  # without names, two layers of one shape cannot be told apart
            parts = self.heads if len(self.heads) > 1 else parts
            parts[:2] = parts[1::-1]
        elif how == "rename":
            part["name"] += "x"
        elif how == "nest":
            parts[at : at + 2] = [dict(self.nested(parts[at : at + 2]), frozen=False)]
        elif how == "resize":
            part["size"] += 1
        elif how == "retype" and "layers" not in part:
            part.update(self.pick({"kind": self.pick(*KINDS[self.rank])}, {"dtype": "float64"}, {"other": True}))
        else:
            return "rebuild"
        return how


def new_layer(part, **options):
    kind, size, layers, is_usual = part["kind"], part["size"], keras.layers, not part.get("other")
    options["dtype"] = part.get("dtype")
    if kind in ("LSTM", "GRU"):
        options.update({"reset_after" if kind == "GRU" else "use_bias": is_usual}, return_sequences=True, unroll=True)
        return getattr(layers, kind)(size, **options)
    if kind == "Bidirectional":
        return layers.Bidirectional(layers.SimpleRNN(size, return_sequences=True, unroll=True), **options)
    if kind == "TimeDistributed":
        return layers.TimeDistributed(layers.Dense(size), **options)
    if "Conv" in kind:
        sizes = (size - 1,) if kind == "DepthwiseConv2D" else (size, 3)
        return getattr(layers, kind)(*sizes, padding="same", use_bias=is_usual, **options)
    if kind == "Dense":
        return layers.Dense(size, use_bias=is_usual, **options)
    return layers.Dropout(0.1, **options) if kind == "Dropout" else getattr(layers, kind)(**options)


def build(design):
    """The model, and its variables by their numbers."""
    leaves = {}

    def chain(parts, x):
        made = []
        for part in parts:
            name = part["name"] if design.is_named else None
            if "layers" in part:
                start = keras.Input(x.shape[1:])
                end, inner = chain(part["layers"], start)
                is_listed = part["kind"] == "Sequential"
                layer = (
                    keras.Sequential([start] + inner, name=name) if is_listed else keras.Model(start, end, name=name)
                )
            else:
                layer = leaves[part["number"]] = new_layer(part, name=name)
            x = layer(x)
            if part["frozen"]:
                layer.trainable = False
            made.append(layer)
        return x, made

    start = keras.Input((2,) * (design.rank - 2) + (3,))
    end, trunk = chain(design.trunk, start)
    heads = [chain([head], end) for head in design.heads]
    if design.is_sequential:
        model = keras.Sequential([keras.Input(start.shape[1:])] + trunk + heads[0][1])
    else:
        model = keras.Model(start, [output for output, _ in heads])
    return model, {16 * number + n: each for number, leaf in leaves.items() for n, each in enumerate(leaf.weights)}


def fill(variables, sign):
    for number, variable in variables.items():
        variable.assign(np.full(tuple(variable.shape), sign * number, getattr(variable.dtype, "name", variable.dtype)))


def saved(model, folder, name):
    path = os.path.join(folder, name)
    if not os.path.exists(path) and not os.path.exists(path + ".index"):
        os.makedirs(folder, exist_ok=True)
        (model.save if name in WHOLE_MODELS else model.save_weights)(path)
    return path


def options_for(dice, name):
    is_legacy = name in ("model.h5", "weights_only.h5")
    options = {"by_name": True} if is_legacy and dice.chance(0.4) else {}
    if name != "ckpt" and (options or not is_legacy or GENERATION == 3) and dice.chance(0.3):
        options["skip_mismatch"] = True
    return options


def loads(folder, seed):
    clear_session()
    design, dice = Design(seed), Dice([seed, GENERATION])
    giver, given = build(copy.deepcopy(design))
    edit = design.edit()
    if edit != "rebuild":  # which builds again in the same process, so that automatic names count on
        clear_session()
    model, variables = build(design)
    fill(given, 1)
    home = os.path.join(folder, str(seed), "keras%d" % GENERATION)
    older = os.path.join(folder, str(seed), "keras2", "saved")
    others = sorted(set(os.listdir(older)) & set(FILES[2])) if GENERATION == 3 and os.path.isdir(older) else []
    for _ in range(LOADS_A_PAIR):
        fill(variables, -1)
        name = dice.pick(*(others if others and dice.chance(0.3) else FILES[GENERATION]))
        is_older = name in others and (name not in FILES[3] or dice.chance(0.3))
        source = os.path.join(older, name) if is_older else saved(giver, os.path.join(home, "saved"), name)
        like = name if name in FILES[GENERATION] and dice.chance(0.6) else dice.pick(*FILES[GENERATION])
        options = options_for(dice, name)
        row = {"edit": edit, "options": options, "saved": source, "model": saved(model, home, like), "raises": None}
        try:
            model.load_weights(source, **options)
        except Exception as error:
            row["raises"] = one_line(error)
        row["values"] = {number: int(np.ravel(each.numpy())[0]) for number, each in variables.items()}
        yield dict(row, **{key: os.path.relpath(row[key], folder) for key in ("saved", "model")})


def main(folder, first_seed, count):
    os.makedirs(folder, exist_ok=True)
    for seed in range(first_seed, first_seed + count):
        try:
            rows = list(loads(folder, seed))
        except Exception as error:  # Keras does not build or save this one
            print(seed, one_line(error))
            continue
        with open(os.path.join(folder, "loads.jsonl"), "a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    print("%s: %.0f CPU-seconds" % (folder, sum(os.times()[:2])))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
