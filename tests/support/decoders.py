"""A decoder's layer, made of the custom operators for attention and caches."""

from lucilite import ModelBuilder

LENGTH, DEPTH = 256, 32


def custom_decoder(tokens, heads, groups, is_external):
    builder, whole = ModelBuilder(), (1, LENGTH, groups, DEPTH)
    positions = builder.input([tokens], "int32" if is_external else "int64")
    queries, *rows = (builder.input([1, tokens, count, DEPTH]) for count in (heads, groups, groups))
    mask = builder.input([1, 1, tokens, LENGTH])
    caches = [builder.tensor(whole, "float32") for _ in range(2)]
    if is_external:
        earlier = [builder.input(whole) for _ in range(2)]
        builder.add_operator("odml.update_external_kv_cache", [*earlier, positions, *rows], caches)
    else:
        options = {"kv_cache_max": LENGTH, "num_layers": 1}
        builder.add_operator("odml.update_kv_cache", [positions, *rows], caches, **options)
    mixed = builder.op("odml.scaled_dot_product_attention", queries, *caches, mask, scale=0.5)
    return builder.build(mixed, *caches * is_external)
