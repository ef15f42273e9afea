"""Common uses of Keras layers. The weights are random."""

from tests.converter.recipe import FLOAT_FORMS, LIST_FORMS, WITHOUT_INT16, Input, keras_model

PICTURE = (1, 16, 16, 3)
SEQUENCE = (1, 6, 16)


@keras_model(PICTURE)
def classifier(layers, x):
    x = layers.Conv2D(16, 3, use_bias=False)(layers.Rescaling(2.0, 0.5)(x))
    x = layers.MaxPooling2D()(layers.ReLU()(layers.BatchNormalization()(x)))
    x = layers.AveragePooling2D(3, 2, "same")(layers.Conv2D(24, 3, 1, "same", activation="relu")(x))
    x = layers.Dense(32, "relu")(layers.Dropout(0.5)(layers.Flatten()(x)))
    return layers.Dense(10, "softmax")(x)


@keras_model((None, 15, 15, 8))
def mobile_block(layers, x):
    y = layers.ZeroPadding2D(((0, 1), (0, 1)))(layers.Conv2D(48, 1, activation="relu6")(x))
    y = layers.DepthwiseConv2D(5, 2, activation="hard_swish")(y)
    gate = layers.Dense(24, "silu")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    y = y * layers.Dense(48, "hard_sigmoid")(gate)
    y = y + layers.SeparableConv2D(48, 3, padding="same", depth_multiplier=2)(y)
    return y, layers.GlobalMaxPooling2D()(y)


@keras_model((1, None, None, 4))
def free_unet(layers, x):
    down = layers.LeakyReLU(0.2)(layers.Conv2D(32, 4, 2, "same")(x))
    up = layers.Conv2DTranspose(8, 3, 2, "same", activation="relu")(down)
    smooth = layers.UpSampling2D(interpolation="bilinear")(down)
    joined = layers.PReLU(shared_axes=[1, 2])(layers.Concatenate()([up, smooth]))
    return layers.Conv2D(3, 1, activation="tanh")(layers.Cropping2D(1)(joined))


@keras_model((1, 12, 12, 16), forms=WITHOUT_INT16)
def convnext_block(layers, x):
    y = layers.LayerNormalization()(layers.Conv2D(16, 7, padding="same", groups=16)(x))
    y = layers.Dense(16)(layers.Dense(64, "gelu")(y))
    y = layers.Conv2D(32, 3, groups=2, dilation_rate=2)(x + y)
    return layers.GroupNormalization(4)(y), layers.UnitNormalization()(y)


@keras_model((1, 40, 16))
def temporal_convolutions(layers, x):
    gate = layers.Conv1D(32, 3, padding="causal", dilation_rate=2, activation="sigmoid")(x)
    y = layers.MaxPooling1D()(gate * layers.Conv1D(32, 3, padding="same", activation="tanh")(x))
    y = layers.Conv1DTranspose(16, 4, 2)(layers.SeparableConv1D(32, 5, 2)(y))
    y = layers.AveragePooling1D(3)(layers.UpSampling1D()(layers.ZeroPadding1D()(y)))
    return y, layers.GlobalAveragePooling1D()(y)


@keras_model((1, 5, 6, 6, 4))
def volumes(layers, x):
    y = layers.Conv3D(16, 3, padding="same", activation="relu")(layers.ZeroPadding3D()(x))
    y = layers.UpSampling3D()(layers.Conv3DTranspose(4, 2, 2)(layers.Cropping3D()(y)))
    return y, layers.GlobalAveragePooling3D()(y)


@keras_model(Input((1, 9), "int32", below=50), forms=WITHOUT_INT16)
def transformer(layers, tokens):
    x = layers.Embedding(50, 32)(tokens)
    attended = layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(x + attended)
    x = layers.RMSNormalization()(x + layers.Dense(32)(layers.Dense(64, "gelu")(x)))
    return layers.Dense(50, "log_softmax")(x)


@keras_model(PICTURE, forms=WITHOUT_INT16)
def vision_transformer(layers, x):
    x = layers.Reshape((16, 32))(layers.Conv2D(32, 4, 4)(x))
    x = x + layers.GroupQueryAttention(8, 4, 2)(*[layers.LayerNormalization()(x)] * 2)
    x = layers.Permute((2, 1))(layers.Dense(16)(layers.Permute((2, 1))(x)))
    return layers.EinsumDense("abc,cd->abd", (16, 40), bias_axes="d")(x)[:, 0]


@keras_model(SEQUENCE, (1, 9, 16))
def classic_attention(layers, query, value):
    attentions = layers.Attention(use_scale=True), layers.AdditiveAttention()
    return [each([query, value]) for each in attentions]


@keras_model(SEQUENCE, forms=FLOAT_FORMS)
def lstm(layers, x):
    return layers.Dense(4)(layers.LSTM(20)(layers.LSTM(24, return_sequences=True)(x)))


@keras_model(SEQUENCE, (1, 24), forms=FLOAT_FORMS)
def gru_with_state(layers, x, state):
    return layers.GRU(24, return_sequences=True, return_state=True)(x, initial_state=state)


@keras_model(Input((2, 7), "int32", below=5), forms=FLOAT_FORMS)
def masked_bidirectional(layers, tokens):
    x = layers.Embedding(5, 40, mask_zero=True)(tokens)
    return layers.Bidirectional(layers.SimpleRNN(32, return_sequences=True))(x)


@keras_model(SEQUENCE)
def stateful_lstm(layers, x):
    return layers.LSTM(24, stateful=True, unroll=True)(x)


@keras_model((1, 3, 6, 6, 4), forms=FLOAT_FORMS)
def video(layers, x):
    x = layers.TimeDistributed(layers.Conv2D(8, 3, padding="same"))(x)
    return layers.ConvLSTM2D(8, 3, padding="same")(x)


@keras_model((None, 6, 16), forms=LIST_FORMS)
def lstm_of_any_batch(layers, x):
    return layers.Dense(4)(layers.LSTM(24)(x))


@keras_model((None, None, 16), (None, 24), forms=["lists"])
def gru_of_any_batch_and_length(layers, x, state):
    x = layers.GRU(8, return_sequences=True, go_backwards=True)(x)
    return layers.GRU(24, return_sequences=True, return_state=True)(x, initial_state=state)


@keras_model(Input((None, 7), "int32", below=3), forms=["lists"])
def masked_of_any_batch(layers, tokens):
    x = layers.Embedding(3, 8, mask_zero=True)(tokens)
    return layers.Bidirectional(layers.SimpleRNN(12, return_sequences=True))(x)


@keras_model((2, None, 4, 4, 3), forms=["lists"])
def stateful_video_of_any_length(layers, x):
    return layers.ConvLSTM2D(4, 3, padding="same", stateful=True)(x)


@keras_model(
    Input((None,), "int32", below=90),
    Input((None,), "int64", below=70),
    (None, 5),
    forms=WITHOUT_INT16,
)
def recommender(layers, user, item, features):
    pair = [layers.Embedding(90, 16)(user), layers.Embedding(70, 16)(item)]
    merges = layers.Maximum, layers.Minimum, layers.Average, layers.Subtract, layers.Multiply
    features = layers.Normalization(mean=0.2, variance=0.5)(features)
    parts = [merge()(pair) for merge in merges] + [layers.Dot(1, normalize=True)(pair), features]
    return layers.Dense(16, "sigmoid")(layers.Concatenate()(parts))


@keras_model((2, 40), forms=WITHOUT_INT16)
def activations(layers, x):
    names = "elu selu softplus softsign mish exponential celu glu hard_tanh log_sigmoid leaky_relu"
    x = layers.Dense(32)(x)
    clipped = layers.ReLU(max_value=0.7, negative_slope=0.1, threshold=0.2)(x)
    return [clipped, *(layers.Activation(name)(x) for name in names.split())]
