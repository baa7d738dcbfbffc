"""Expressions that use every entry of the tables in `ckptscope.keras.operators`, with the inputs that they take."""

# A shape leaves out the batch. A size that is None is 5 or 6 when the model runs.
INPUTS = {
    "x": ((4, 6), "float32"),
    "y": ((4, 6), "float32"),
    "v": ((6,), "float32"),
    "seq": ((None, 6), "float32"),
    "img": ((6, 8, 4), "float32"),
    "rgb": ((5, 7, 3), "float32"),
    "free": ((None, None, 4), "float32"),
    "ids": ((5,), "int32"),
    "raw": ((5, 7, 3), "uint8"),
}


def lines(text):
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


def each(form, names):
    return [form.replace("@", name) for name in names.split()]


PYTHON = lines("""
    x / 127.5 - 1.; 1 - x; 1. / (x * x + 1); 2 ** x; x ** 2; -x; abs(x); x // 0.3; x % 0.7; x * y + y - x / (y * y + 1)
    x[:, 0]; x[:, -1, :]; x[:, 1:]; x[..., :2]; x[:, ::2, 1:-1]; x[:, ::-1]; x[:, None]; x[..., None, 0]; x[:, 3:0:-2]
    x[:, :, :]; x[:, -3:-1]; seq[:, -1]; seq[:, 1:] - seq[:, :-1]; x * [1., 2, 3, 4, 5, 6]; x * np.pi
    x - np.array([1., 2, 3, 4, 5, 6], 'float32'); x / float(np.sqrt(6)); x > 0; (x > 0) & (y < 0)
    ~(x >= y) | (x <= -.5); ids // 2; ids % 3; ids * 2 - 1; 3 - ids; x / int(x.shape[-1]); x * 2 ** -2
""")

BACKEND = (
    each("K.@(x)", "abs square exp sign sin cos tanh sigmoid softplus softsign sqrt relu elu softmax stop_gradient")
    + each("K.@(x)", "ones_like zeros_like batch_flatten flatten expand_dims argmax argmin cumsum cumprod transpose")
    + each("K.@(x)", "sum mean l2_normalize identity")
    + each("K.@(x, axis=1)", "sum mean max min prod var std logsumexp softmax l2_normalize cumsum")
    + each("K.@(x, [1, 2], True)", "sum mean max var")
    + each("K.@(x, y)", "maximum minimum equal not_equal less less_equal greater greater_equal")
    + lines("""
    K.log(K.abs(x) + K.epsilon()); K.round(x * 4); K.pow(x, 3); K.clip(x, -.5, .3); K.clip(x, 0, None)
    K.hard_sigmoid(x * 4); K.relu(x, .1); K.relu(x * 9, max_value=6); K.relu(x, .2, .5, .1); K.elu(x, .5)
    K.any(x > .9, 1); K.all(x > -.9, -1); K.mean(x > 0, 1); K.cast(x > 0, K.floatx()); K.cast(x * 9, 'int32')
    K.cast(ids, K.dtype(x)); K.one_hot(ids, 4); K.dot(x, K.constant(np.ones((6, 2)))); K.dot(v, K.transpose(v))
    K.batch_dot(v, v); K.batch_dot(x, y, axes=2); K.batch_dot(x, y, axes=[1, 1]); K.batch_dot(x, v, axes=[2, 1])
    K.batch_dot(v, x, axes=[1, 2]); K.batch_dot(img, img, 3); K.switch(x > 0, x, y); K.reshape(x, (-1, 24))
    K.reshape(x, (K.shape(x)[0], 2, -1)); K.reshape(seq, (K.shape(seq)[0], -1, 2))
    K.reshape(x, (-1, K.int_shape(x)[1] * 2, 3)); K.reshape(x, (-1,) + K.int_shape(x)[2:]); K.squeeze(x[:, :1], 1)
    K.permute_dimensions(x, (0, 2, 1)); K.concatenate([x, y]); K.stack([x, y], 1); K.reverse(x, 1); K.reverse(x, [1, 2])
    K.tile(x, [1, 2, 3]); K.repeat(v, 3); K.repeat(v, K.shape(seq)[1]); K.repeat_elements(x, 2, 1)
    K.temporal_padding(x, (1, 2)); K.spatial_2d_padding(img, ((1, 0), (2, 1)), 'channels_last')
    K.gather(K.constant(np.arange(8.)), ids); K.resize_images(img, 2, 3, 'channels_last')
    K.resize_images(free, 2, 2, 'channels_last'); K.resize_images(img, 2, 1, 'channels_first')
    K.resize_images(img, 2, 2, 'channels_last', 'bilinear'); K.resize_images(free, 2, 2, 'channels_last', 'bilinear')
    K.bias_add(x, K.constant([1, 2, 3, 4, 5, 6])); K.sum(seq, 1) / K.cast(K.shape(seq)[1], 'float32')
    x + K.arange(6, dtype='float32'); x / K.sqrt(K.cast(K.shape(x)[-1], 'float32')); K.sum(x, axis=K.ndim(x) - 1)
    K.slice(x, [0, 1, 0], [-1, 2, -1]); keras.activations.hard_sigmoid(x * 4); keras.activations.relu(x, max_value=.5)
    keras.activations.selu(x); keras.applications.vgg16.preprocess_input(rgb * 255)
    keras.applications.densenet.preprocess_input(rgb * 255); keras.applications.xception.preprocess_input(rgb * 255)
    keras.applications.imagenet_utils.preprocess_input(rgb, mode='torch')
    """)
)

TENSORFLOW = (
    each(
        "tf.math.@(x)", "abs negative square sign exp expm1 log1p reciprocal floor ceil sin cos tan sinh cosh tanh asin"
    )
    + each(
        "tf.math.@(x)", "acos atan asinh atanh erf sigmoid softplus is_nan is_inf is_finite log_sigmoid argmax argmin"
    )
    + each("tf.math.@(x + 2.5)", "log sqrt rsqrt acosh round")
    + each("tf.nn.@(x * 9)", "relu relu6 elu selu softsign softmax log_softmax leaky_relu swish gelu l2_normalize")
    + each("tf.@(x)", "identity stop_gradient ones_like zeros_like transpose norm reduce_sum reduce_max")
    + each("tf.math.@(x, y)", "add subtract multiply divide truediv floordiv floormod maximum minimum atan2 equal less")
    + each("tf.math.@(x, y)", "not_equal less_equal greater greater_equal squared_difference")
    + each("tf.math.@(x > 0, y > 0)", "logical_and logical_or logical_xor")
    + each("tf.math.reduce_@(x, axis=1)", "sum mean max min prod std variance logsumexp")
    + each("tf.math.reduce_@(x > 0, axis=[1], keepdims=True)", "any all")
    + each("tf.math.@(x, 1, exclusive=True, reverse=True)", "cumsum cumprod")
    + each("tf.image.@(rgb)", "rgb_to_grayscale per_image_standardization flip_left_right flip_up_down transpose")
    + each("tf.compat.v1.image.resize_@(img, (9, 5))", "bilinear nearest_neighbor images")
    + each("tf.compat.v1.image.resize_@(img, (11, 3), align_corners=True)", "bilinear nearest_neighbor")
    + each("tf.compat.v1.image.resize_@(free, (11, 3), half_pixel_centers=True)", "bilinear nearest_neighbor")
    + lines("""
    tf.pow(x, 2); tf.pow(x + 2, y); tf.logical_not(x > 0); tf.add(x, y=y); tf.subtract(1., x); tf.maximum(.2, x)
    tf.add_n([x, y, x]); tf.multiply([1., 2, 3, 4, 5, 6], x); tf.subtract([1., 2, 3, 4, 5, 6], x)
    tf.math.divide_no_nan(x, tf.nn.relu(y)); tf.clip_by_value(x, -.5, .7); tf.where(x > 0, x, y)
    tf.where(x > 0, 1., 0.); tf.where(x > 0, 1, 0); tf.where(x > 0, -1e9, x); tf.compat.v1.where(v[:, 0] > 0, x, y)
    tf.nn.softmax(x, axis=1); tf.nn.log_softmax(x, axis=1); tf.nn.gelu(x, True); tf.nn.leaky_relu(x, .05)
    tf.nn.moments(x, [1]); tf.norm(x, 1, -1); tf.norm(x, np.inf, 1, True); tf.norm(x, 3, 1)
    tf.math.l2_normalize(x * 1e-7, -1); tf.linalg.normalize(x, axis=1); tf.nn.bias_add(x, [1., 2, 3, 4, 5, 6])
    tf.matmul(x, y, transpose_b=True); tf.matmul(x, y, True); tf.matmul(np.ones((2, 4), 'float32'), x)
    tf.tensordot(x, v, [[2], [1]]); tf.einsum('bij,bkj->bik', x, y); tf.einsum('...ij,...j->...i', x, v)
    tf.linalg.matrix_transpose(x); tf.one_hot(ids, 3); tf.one_hot(ids, 4, 2., -1., 1); tf.one_hot(tf.argmax(x, -1), 6)
    tf.argmax(x, 1, tf.int32) + 1; tf.argmax(x, 1) + 1; tf.cast(raw, tf.float32) / 255; raw / 255
    tf.image.convert_image_dtype(raw, tf.float32); tf.cast(x, 'float16') * 2; tf.cast(x, tf.float32); tf.equal(ids, 0)
    tf.cast(tf.not_equal(ids, 0), tf.float32)[:, tf.newaxis, :]; 1 - tf.cast(x, tf.float64); tf.cast(ids / 2, 'float32')
    tf.reshape(x, [-1, 3, 8]); tf.reshape(x, [tf.shape(x)[0], -1]); tf.reshape(x, [-1, 6])
    tf.reshape(x * 2, tf.shape(y)); tf.reshape(seq, [tf.shape(seq)[0], tf.shape(seq)[1], 2, 3])
    tf.reshape(tf.reshape(x, [-1, 6]) * 2, [tf.shape(x)[0], 4, -1])
    tf.reshape(free, [tf.shape(free)[0], tf.shape(free)[1] * tf.shape(free)[2], 4])
    tf.reshape(x, tf.concat([tf.shape(x)[:1], [2, 12]], 0)); tf.expand_dims(x, -1); tf.squeeze(x[:, :1, :1], [1, 2])
    tf.squeeze(x[:, :1]); tf.squeeze(seq[:, :1], 1); tf.transpose(img, [0, 3, 1, 2]); tf.concat([x, y], 1)
    tf.concat(values=[x, y * 2], axis=-1); tf.stack([x, y], -1); tf.unstack(x, axis=1); tf.split(x, 2, -1)
    tf.split(x, [1, -1, 2], 2); tf.slice(x, [0, 1, 2], [-1, 2, 3]); tf.strided_slice(x, [0, 1], [0, 4], [1, 2], 1, 1)
    tf.reverse(x, [1]); tf.roll(x, 2, 2); tf.tile(x, [1, 2, 1]); tf.repeat(x, 2, 1); tf.pad(x, [[0, 0], [1, 2], [0, 1]])
    tf.gather(x, [3, 0], axis=1); tf.gather(x, 2, axis=2); tf.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=1.5)
    tf.pad(x, [[0, 0], [1, 2], [2, 1]], 'REFLECT'); tf.pad(x, [[0, 0], [1, 2], [2, 1]], 'SYMMETRIC')
    tf.concat([x, tf.zeros([tf.shape(x)[0], 1, 6])], 1); tf.ones(tf.shape(seq)) + seq; tf.fill([tf.shape(v)[0], 2], 3.)
    tf.shape(seq); tf.tile(tf.constant([[1., 2.]]), [tf.shape(v)[0], 1]); tf.broadcast_to(v[:, None], tf.shape(x))
    tf.range(tf.shape(seq)[1])[None] + ids[:, :1]; seq / tf.cast(tf.shape(seq)[1] - 1, tf.float32)
    x / tf.cast(tf.size(x), tf.float32); seq[:, tf.shape(seq)[1] - 1]; seq[:, :tf.shape(seq)[1]] * 2
    tf.image.resize(img, (9, 5)); tf.image.resize(img, (9, 5), 'nearest'); tf.image.resize(free, (3, 4))
    tf.image.resize(raw, (3, 4)); tf.image.resize(img, (3, 3), antialias=True)
    tf.image.resize(free, tf.shape(free)[1:3] * 2); tf.image.resize(rgb, tf.shape(free)[1:3])
    tf.image.grayscale_to_rgb(img[..., :1]); tf.image.crop_to_bounding_box(img, 1, 2, 3, 4)
    tf.nn.depth_to_space(img, 2); tf.nn.depth_to_space(free, 2); tf.nn.depth_to_space(tf.concat([img, -img], -1), 2)
    tf.nn.space_to_depth(img, 2); tf.nn.max_pool(rgb, 2, 2, 'SAME')
    tf.nn.avg_pool(rgb, [1, 3, 2, 1], [1, 2, 1, 1], 'SAME'); tf.nn.local_response_normalization(img, 2, 1., .1, .75)
    """)
)

KERAS_OPS = (
    each(
        "ops.@(x)", "abs absolute negative square sign exp expm1 log1p reciprocal floor ceil sin cos tan sinh cosh tanh"
    )
    + each("ops.@(x)", "arcsin arccos arctan arcsinh arctanh erf sigmoid softplus softsign isnan isinf isfinite argmax")
    + each(
        "ops.@(x)", "log_sigmoid stop_gradient ones_like zeros_like transpose sum mean cumsum ravel flip copy normalize"
    )
    + each("ops.@(x + 2.5)", "log log2 log10 sqrt rsqrt arccosh round")
    + each("ops.@(x * 9)", "relu relu6 elu selu softmax log_softmax leaky_relu silu gelu hard_sigmoid hard_silu")
    + each(
        "ops.@(x, y)", "add subtract multiply divide true_divide floor_divide mod maximum minimum arctan2 equal less"
    )
    + each("ops.@(x, y)", "not_equal less_equal greater greater_equal divide_no_nan logical_and logical_or logical_xor")
    + each("ops.@(x, axis=1)", "sum mean max min amax amin prod std var logsumexp argmax argmin cumsum cumprod any all")
    + each("ops.@(x, axis=1)", "softmax log_softmax flip unstack expand_dims norm")
    + lines("""
    ops.power(x, 2); ops.round(x, 1); ops.clip(x, -.2, .4); ops.where(x > 0, x, 0); ops.logical_not(x > 0)
    ops.elu(x, .5); ops.gelu(x, False); ids * .5; ids / 2; ids * v[:, :5]; (x > 0) * y; ops.mean(ids, 1)
    ops.sum(x > 0, 1); ops.sqrt(ids); raw / 255.; ops.max(x, 1, initial=.5); ops.argmax(x, 1, keepdims=True)
    ops.moments(x, [1]); ops.matmul(x, ops.swapaxes(y, 1, 2)); ops.dot(x, np.ones((6, 2), 'float32'))
    ops.tensordot(x, v, [[2], [1]]); ops.einsum('bij,bkj->bik', x, y); ops.one_hot(ids, 4); ops.cast(x > 0, 'float32')
    ops.reshape(x, (-1, 3, 8)); ops.expand_dims(x, (1, -1)); ops.squeeze(x[:, :1], 1); ops.transpose(x, (0, 2, 1))
    ops.moveaxis(img, -1, 1); ops.concatenate([x, y], -1); ops.stack([x, y], 1); ops.split(x, 2, 1)
    ops.split(x, [1, 4], 2); ops.roll(x, 1, 1); ops.tile(x, (1, 2)); ops.repeat(x, 2, 1); ops.take(x, [-1, 0], 1)
    ops.take(x, ids[0] - 2, 2); ops.pad(x, ((0, 0), (1, 2), (0, 1))); ops.pad(x, ((0, 0), (1, 2), (2, 1)), 'reflect')
    ops.pad(x, ((0, 0), (1, 0), (0, 1)), constant_values=2); ops.image.resize(img, (9, 5))
    ops.image.resize(img, (12, 4), 'nearest'); ops.max_pool(img, 2); ops.average_pool(rgb, 2, 1, 'same')
    ops.depth_to_space(img, 2); ops.space_to_depth(img, 2); ops.convert_to_tensor(x)
    ops.slice(x, (0, 1, 2), (-1, 2, 3))
    """)
)
