import numpy as np
import pytest

from lucilite import ModelBuilder, OperatorError, run_op
from tests.support.cases import Case, Fed, Output, one_operator, random_values

WORDS = np.array([b"one", b"two", b"", b"two"], object)
NUMBERS = np.int64([1, 2**40, -3, 1])


def table_case(keys, values, wanted, default, imports=2):
    builder = ModelBuilder()
    x = builder.input(wanted.shape, wanted.dtype)
    types = {"key_dtype": keys.dtype, "value_dtype": values.dtype}
    table = builder.op("HASHTABLE", shape=[1], dtype="resource", table_id=3, **types)
    for shift in range(imports):
        builder.add_operator("HASHTABLE_IMPORT", [table, keys, np.roll(values, shift)], [])
    found = builder.op("HASHTABLE_FIND", table, x, default, dtype=values.dtype)
    return Case(builder.build(found, builder.op("HASHTABLE_SIZE", table, dtype="int64")), [wanted])


def test_tables_match_litert_and_keep_the_first_of_equal_keys_and_imports():
    wanted = np.array([[b"two", b"nine"], [b"", b"one"]], object)
    table_case(WORDS, NUMBERS, wanted, np.int64([-1])).check()
    table_case(NUMBERS, WORDS, np.int64([2**40, 7, 1]), [b"?"]).check()


def test_a_search_before_the_import_is_refused():
    with pytest.raises(OperatorError, match="table 3 is searched before it is imported"):
        table_case(NUMBERS, WORDS, NUMBERS, [b"?"], imports=0).run()


def test_other_types_of_table_are_refused():
    with pytest.raises(OperatorError, match="int64 to string, or string to int64"):
        run_op("HASHTABLE", key_dtype="int64", value_dtype="int64")


def lookup_case(rng, rows):
    keys = np.sort(rng.choice(12, len(rows), replace=False)).astype(np.int32) - 6
    wanted = Fed(rng.permutation(np.arange(-8, 8, dtype=np.int32)))
    outputs = [Output(rows.dtype), Output("uint8")]
    return one_operator("HASHTABLE_LOOKUP", wanted, keys, rows, outputs=outputs)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize("shape", [(1,), (5,), (4, 2, 3)])
def test_lookup_matches_litert(rng, dtype, shape):
    lookup_case(rng, random_values(rng, shape, dtype)).check(tolerance=0)


def test_lookup_of_strings_matches_litert(rng):
    lookup_case(rng, WORDS).check()


def test_lookup_takes_keys_in_any_order():
    rows, hits = run_op("HASHTABLE_LOOKUP", [1, 4, 9], [9, 1, 5], [90, 10, 50])
    assert (rows.tolist(), hits.tolist()) == ([10, 0, 90], [1, 0, 1])


def test_lookup_needs_a_row_for_each_key():
    with pytest.raises(OperatorError, match="must have a row for each"):
        run_op("HASHTABLE_LOOKUP", [1], [1, 2], [10])
