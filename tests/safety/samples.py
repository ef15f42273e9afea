"""Small models that ask for too much."""

from lucilite import ModelBuilder


def filling(*shapes):
    """Outputs of these shapes, all of which can be folded."""
    builder = ModelBuilder()
    return builder.build(*(builder.op("FILL", shape, 1.0, dtype="float32") for shape in shapes))


def endless(step=lambda builder, x: builder.op("ADD", x, x)):
    """A WHILE over one float32[4], whose condition always holds."""
    cond, body, main = ModelBuilder(), ModelBuilder(), ModelBuilder()
    first = cond.op("STRIDED_SLICE", cond.input([4]), [0], [1], [1])
    options = {
        "cond_subgraph_index": main.add_subgraph(
            cond.build(cond.op("EQUAL", first, first, dtype="bool"))
        ),
        "body_subgraph_index": main.add_subgraph(body.build(step(body, body.input([4])))),
    }
    return main.build(main.op("WHILE", main.input([4]), **options))


def calling(callees):
    """Subgraph `i` calls each of `callees[i]` in turn."""

    def calls(builder, indices):
        x = builder.input([1])
        for index in indices:
            x = builder.op("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=index)
        return builder.op("ABS", x)

    main = ModelBuilder()
    for indices in callees[1:]:
        inner = ModelBuilder()
        main.add_subgraph(inner.build(calls(inner, indices)))
    return main.build(calls(main, callees[0]))


def nested(depth, calls=1):
    return calling([[level + 1] * calls for level in range(depth)] + [[]])


def long_pool(side=1500):
    """One operator that takes minutes at the least, on any backend."""
    builder = ModelBuilder()
    window = {"filter_height": side // 2, "filter_width": side // 2}
    return builder.build(builder.op("MAX_POOL_2D", builder.input([1, side, side, 1]), **window))
