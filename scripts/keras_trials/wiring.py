"""Ways to connect layers. A block takes a Builder and a symbolic tensor, and returns another tensor."""

import collections

import numpy as np

import layer_recipes
from dice import Dice, offered
from expressions import HAS_OPERATORS, LambdaRecipe, compiled, expression, lambda_of_two
from installed import BACKEND, GENERATION, IS_EAGER, IS_STANDALONE, keras, shape_of
from recipes import FunctionalRecipe, Recipe, SequentialRecipe, new_input

MOST_ELEMENTS = 700
MOST_DRAWS = 40


def is_usable(tensor):
    shape = shape_of(tensor)
    sizes = [8 if size is None else size for size in shape]
    is_float = "float" in str(getattr(tensor.dtype, "name", tensor.dtype))
    return is_float and 1 <= len(shape) <= 4 and shape[-1] and min(sizes) > 0 and np.prod(sizes) <= MOST_ELEMENTS


class Builder(Dice):
    """The choices made so far for one model."""

    def __init__(self, seed, compiled_share=0.3):
        Dice.__init__(self, seed)
        self.constructs = set()
        self.depth = 0
        self.names = 0
        self.is_compiled = self.chance(compiled_share)
        self.has_slashes = GENERATION < 3 and self.chance(0.1)
        self.has_operators = HAS_OPERATORS and self.chance(0.35)
        self.has_lambdas = self.chance(0.3)

    def note(self, construct):
        self.constructs.add(construct)

    def make(self, recipe):
        return recipe.build(self.constructs)

    def layer(self, class_name, **arguments):
        return self.make(Recipe(class_name, **arguments))

    def until_accepted(self, draw):
        """Calls `draw` until Keras accepts what it built. `draw` returns a tensor and whatever else."""
        for _ in range(MOST_DRAWS):
            before, depth = set(self.constructs), self.depth
            try:
                result = draw()
                if is_usable(result[0]):
                    return result
            except Exception as error:  # each generation refuses in its own way
                REFUSALS.append(error)
            self.constructs, self.depth = before, depth
        raise ValueError("no layer fits")

    def recipe_for(self, shape):
        if self.depth < 2 and self.chance(0.06):
            return self.nested(shape)
        group = "sequence layer" if len(shape) == 2 and self.chance(0.4) else "layer"
        recipe = self.offer(group)(self, shape)
        if isinstance(recipe, LambdaRecipe) and not self.has_lambdas:
            return self.recipe_for(shape)
        if self.has_slashes and self.chance(0.6):
            self.names += 1
            recipe.arguments["name"] = "block%d/%s" % (self.names, self.pick("conv", "a/b", "1.x"))
            self.note("name:slash")
        return recipe

    def step(self, x):
        """One more layer: its output and its recipe."""

        def draw():
            recipe = self.recipe_for(shape_of(x))
            return self.make(recipe)(x), recipe

        return self.until_accepted(draw)

    def chain(self, x, length):
        """The last output and the recipes of several layers in a row."""
        recipes = []
        for _ in range(length):
            x, recipe = self.step(x)
            recipes.append(recipe)
        return x, recipes

    def nested(self, shape):
        self.depth += 1
        layers, frozen = self.chain(new_input(shape), self.between(1, 2))[1], self.chance(0.3)
        self.depth -= 1
        self.note("nested")
        if self.chance(0.5):
            return FunctionalRecipe(layers, shape, frozen)
        start = self.pick("input_shape", "InputLayer", "input_shape" if GENERATION == 1 else "deferred")
        return SequentialRecipe(layers, shape, start, frozen=frozen)

    def block(self, x):
        def draw():
            if self.has_operators and self.chance(0.5):
                return (operator(self, x),)
            return (self.offer("block")(self, x),)

        return self.until_accepted(draw)[0]

    def twin(self, x):
        """Another tensor of the same shape."""
        dense = Recipe("Dense", units=shape_of(x)[-1], activation=self.pick("tanh", None))
        return self.make(dense)(x)

    def flat(self, x):
        shape = shape_of(x)
        if len(shape) == 1:
            return x
        if len(shape) == 2 and (None in shape or self.chance(0.3)):
            return self.make(layer_recipes.plain_recurrent(self, return_sequences=False, unroll=None))(x)
        return self.layer("GlobalMaxPooling%dD" % (len(shape) - 1) if None in shape else "Flatten")(x)

    def merge(self, tensors, how=None):
        how = how or self.pick("Add", "Add", "Multiply", "Average", "Maximum", "Minimum", "Subtract", "Concatenate")
        axis = self.maybe(1) if how == "Concatenate" and len(set(map(shape_of, tensors))) == 1 else None
        if GENERATION > 1:
            return self.layer(how, axis=axis)(tensors)
        mode = {"Add": "sum", "Multiply": "mul", "Average": "ave", "Maximum": "max", "Concatenate": "concat"}[how]
        self.note("Merge.mode=" + mode)
        return keras.layers.merge(tensors, mode=mode, concat_axis=axis or -1)


REFUSALS = collections.deque(maxlen=200)  # the latest, for whoever wonders why a layer never turns up


@offered("block", 14)
def plain(b, x):
    return b.step(x)[0]


@offered("block", 3)
def residual(b, x):
    return b.merge(b.shuffled([x, b.twin(x)] + ([b.twin(x)] if b.chance(0.2) else [])))


@offered("block")
def branches(b, x):
    return b.merge([b.flat(b.step(x)[0]), b.flat(b.step(x)[0])], "Concatenate")


@offered("block", when=GENERATION > 1)
def gated(b, x):
    b.note("merge:broadcast")
    return b.merge([x, b.layer("Dense", units=1, activation="sigmoid")(x)], b.pick("Multiply", "Add"))


@offered("block")
def dot(b, x):
    axes, normalize = b.pick(-1, 1, len(shape_of(x))), b.chance(0.4)
    if len(shape_of(x)) > 2:
        return None
    if GENERATION > 1:
        return b.layer("Dot", axes=axes, normalize=normalize)([x, b.twin(x)])
    mode = "cos" if normalize else "dot"
    b.note("Merge.mode=" + mode)
    return keras.layers.merge([x, b.twin(x)], mode=mode, dot_axes=axes)


@offered("block", 2)
def shared(b, x):
    recipe = b.nested(shape_of(x)) if b.chance(0.4) else b.recipe_for(shape_of(x))
    layer = b.make(recipe)
    b.note("shared:model" if hasattr(layer, "layers") else "shared:layer")
    first = layer(x)
    if shape_of(first) == shape_of(x) and b.chance(0.5):
        return layer(first)
    return b.merge([first, layer(b.twin(x))])


@offered("block")
def called_elsewhere_first(b, x):
    layer = b.make(b.nested(shape_of(x)) if b.chance(0.5) else b.recipe_for(shape_of(x)))
    layer(new_input(shape_of(x)))
    b.note("node:outside-model")
    return layer(x)


@offered("block")
def shared_across_models(b, x):
    dense, start = b.layer("Dense", units=shape_of(x)[-1], activation="tanh"), new_input(shape_of(x))
    inner = keras.models.Model(start, dense(start))
    b.constructs.update(["shared:across-models", "nested"])
    return dense(inner(x))


@offered("block", 2)
def nested_with_several_ends(b, x):
    starts = [new_input(shape_of(x)) for _ in range(b.between(1, 2))]
    joined = b.merge(starts) if len(starts) > 1 else starts[0]
    ends, given = [b.twin(joined), b.twin(joined)], [x, b.twin(x)][: len(starts)]
    b.constructs.update(["nested", "nested:several-outputs"])
    if IS_EAGER and b.chance(0.3):
        b.note("nested:dicts")
        result = keras.models.Model(dict(zip("qp", starts)), dict(zip("za", ends)))(dict(zip("qp", given)))
        return b.merge([result["z"], result["a"]], "Concatenate")
    first, second = keras.models.Model(starts, ends)(given if len(given) > 1 else x)
    return second if b.chance(0.3) else b.merge([second, first], "Concatenate")


@offered("block", when=GENERATION > 1)
def with_training_argument(b, x):
    b.note("call:training=False")
    recipe = b.pick(Recipe("BatchNormalization"), Recipe("Dropout", rate=0.5), None) or b.nested(shape_of(x))
    return b.make(recipe)(x, training=False)


@offered("block", 3, when=GENERATION > 1)
def encoder_and_decoder(b, x):
    if len(shape_of(x)) != 2:
        return None
    name, is_bidirectional = b.pick("LSTM", "GRU", "SimpleRNN"), b.chance(0.3)

    def recurrent(**fixed):
        recipe = layer_recipes.plain_recurrent(b, name, units=3, **fixed)
        return b.make(Recipe("Bidirectional", layer=recipe) if is_bidirectional else recipe)

    states = list(recurrent(return_state=True)(x)[1:])
    if b.chance(0.25):
        return b.merge(states, "Concatenate") if len(states) > 1 else states[0]
    b.note("call:initial_state")
    return recurrent()(x, initial_state=states)


@offered("block", 2)
def masked_steps(b, x):
    padded = b.layer("ZeroPadding1D", padding=b.pick((0, 2), (2, 0), 1))(x)
    return b.make(b.offer("sequence layer")(b, None))(b.layer("Masking")(padded))


@offered("block", 5, when=not IS_STANDALONE)
def attention(b, x):
    if len(shape_of(x)) != 2:
        return None
    value, call = b.pick(x, None), {}
    value = b.twin(x) if value is None else value
    if b.chance(0.25):
        call["use_causal_mask"] = True
    if b.chance(0.25):
        call["return_attention_scores"] = True
    if b.chance(0.5):
        arguments = {"use_scale": b.maybe(True, False), "score_mode": b.maybe("concat"), "dropout": b.rarely(0.1)}
        layer = b.layer(b.pick("Attention", "AdditiveAttention"), **arguments)
        result = layer([x, value] + ([b.twin(x)] if b.chance(0.3) else []), **call)
    else:
        arguments = {"value_dim": b.maybe(2), "use_bias": b.rarely(False), "output_shape": b.rarely((4,))}
        layer = b.layer("MultiHeadAttention", num_heads=2, key_dim=3, dropout=b.rarely(0.1), **arguments)
        if b.chance(0.3):
            call["key"] = b.twin(x)
        result = layer(x, value, **call) if b.chance(0.6) else layer(query=x, value=value, **call)
    b.constructs.update("call:" + key for key in call)
    return b.pick(*result) if "return_attention_scores" in call else result


@offered("block", 2, when=GENERATION < 3 and BACKEND != "theano")
def lambda_on_pair(b, x):
    return b.make(lambda_of_two(b, shape_of(x)))([x, b.twin(x)]) if b.has_lambdas else None


def operator(b, x):
    of_two = b.chance(0.25)
    text = expression(b, shape_of(x), of_two)
    b.constructs.update(["operator", "operator:" + text])
    return compiled("lambda x, y: " + text)(x, b.twin(x) if of_two else None)
