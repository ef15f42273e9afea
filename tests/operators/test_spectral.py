import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, Output, one_operator, random_input


def fourier(x, lengths):
    return one_operator("RFFT2D", x, lengths, outputs=Output("complex64"))


def random_mfcc(rng, rate, bins, low, high, bands):
    power = rng.random((2, 5, bins), np.float32) ** 4
    power[0, 0] = 0
    return one_operator(
        "Mfcc",
        Fed(power),
        [rate],
        lower_frequency_limit=low,
        upper_frequency_limit=high,
        filterbank_channel_count=bands,
        dct_coefficient_count=13,
    )


@pytest.mark.parametrize("shape", [(4, 8), (3, 1, 20), (2, 2, 5, 3)], ids=str)
@pytest.mark.parametrize("lengths", [[4, 8], [1, 32], [8, 2]], ids=str)
def test_rfft2d(rng, shape, lengths):
    fourier(random_input(rng, shape, "float32"), lengths).check()


def test_rfft2d_of_any_length_follows_the_definition(rng):
    x = random_input(rng, (3, 5), "float32")
    rows, columns = (np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n) for n in (3, 5))
    fourier(x, [3, 5]).check([np.complex64(rows @ x.values @ columns[:, :3])])


@pytest.mark.parametrize(("size", "stride"), [(2, 1), (64, 100), (100, 33), (480, 160), (600, 1)])
@pytest.mark.parametrize("squared", [False, True])
def test_spectrogram(rng, size, stride, squared):
    x = random_input(rng, (500, 2), "float32")
    options = {"window_size": size, "stride": stride, "magnitude_squared": squared}
    one_operator("AudioSpectrogram", x, **options).check()


@pytest.mark.parametrize(
    "settings",
    [(16000, 257, 20, 4000, 40), (22050, 513, 0.0, 7600.7, 13), (8000, 33, 90, 4000, 40)],
)
def test_mfcc(rng, settings):
    random_mfcc(rng, *settings).check()


def test_refusals(rng):
    with pytest.raises(OperatorError, match="20 to 9000 Hz must be an ascending range within"):
        random_mfcc(rng, 16000, 257, 20, 9000, 40).run()
    with pytest.raises(OperatorError, match="window_size is 4 and stride 0"):
        run_op("AudioSpectrogram", np.ones((9, 1), np.float32), window_size=4, stride=0)
    with pytest.raises(OperatorError, match="lengths are 0 and 4; they must be positive"):
        run_op("RFFT2D", np.ones((2, 2), np.float32), [0, 4])
