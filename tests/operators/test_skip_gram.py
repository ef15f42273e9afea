import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, one_operator

SENTENCES = [b"a quick  brown\tfox\njumps over ", b" led by a space", b" lone", b"two words", b""]


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("skip", [0, 2])
@pytest.mark.parametrize("shorter_too", [False, True])
def test_skip_gram_matches_litert(size, skip, shorter_too):
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": shorter_too}
    for sentence in SENTENCES:
        one_operator("SKIP_GRAM", Fed(np.array([sentence], object)), **options).check()


def test_grams_of_no_words_are_refused():
    with pytest.raises(OperatorError, match="ngram_size is 0"):
        run_op("SKIP_GRAM", ["a b"], ngram_size=0)
