import warnings
from dataclasses import replace

import pytest

from lucilite import ModelWarning
from lucilite.models.metadata import METADATA_KEY, Metadata, parse_labels, read_metadata
from tests.run.samples import echo, with_metadata

DESCRIBED = with_metadata(
    echo([1, 2]),
    [{"name": "image", "scaling": ([1, 2], [4]), "sound": {"sample_rate": 8000}}],
    [{"labels": ["a", "b"], "boxes": {"index": [1, 0, 3, 2], "type": 2}}],
)


def test_metadata_is_read():
    metadata = read_metadata(DESCRIBED)
    (source,), (result,) = metadata.inputs, metadata.outputs
    assert (metadata.name, metadata.license, source.name) == ("Sample", "CC0", "image")
    assert (source.normalization.mean, source.normalization.std) == ((1, 2), (4,))
    assert (source.sample_rate, result.labels) == (8000, {0: "a", 1: "b"})
    assert (result.boxes.form, result.boxes.order) == ("corner and size", (1, 0, 3, 2))


@pytest.mark.parametrize("inputs", [[{}, {}], [{"scaling": ([0], [0])}]])
def test_impossible_metadata_is_ignored_with_a_warning(inputs):
    with pytest.warns(ModelWarning, match="ignoring the model's metadata"):
        assert read_metadata(with_metadata(echo([1]), inputs)) == Metadata()


def test_damage_to_any_byte_gives_at_most_a_warning():
    content = DESCRIBED.metadata[METADATA_KEY]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for position in range(len(content)):
            damaged = content[:position] + b"\xff" + content[position + 1 :]
            read_metadata(replace(DESCRIBED, metadata={METADATA_KEY: damaged}))
    assert {warning.category for warning in caught} == {ModelWarning}


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        (b"\xef\xbb\xbfcat\r\n\r\ndog, big\r\n\r\n", {0: "cat", 1: "", 2: "dog, big"}),
        (b"0  person\n2: car\n", {0: "person", 2: "car"}),
        (b"10 cents\n20 cents\n", {0: "10 cents", 1: "20 cents"}),
        (b"0\n1\n", {0: "0", 1: "1"}),
        ("é\nb".encode("utf-16"), {0: "é", 1: "b"}),
    ],
)
def test_label_files(content, labels):
    assert parse_labels(content) == labels
