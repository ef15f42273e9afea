import numpy as np

from tests.support.cases import (
    assert_refused,
)


def test_refusals():
    x = np.ones((9, 1), np.float32)
    assert_refused("window_size is 4 and stride 0", "AudioSpectrogram", x, window_size=4, stride=0)
    assert_refused("lengths are 0 and 4; they must be positive", "RFFT2D", x, [0, 4])
    limits = {"lower_frequency_limit": 20, "upper_frequency_limit": 9000}
    counts = {"filterbank_channel_count": 40, "dct_coefficient_count": 13}
    power, message = np.ones((1, 1, 257), np.float32), "20 to 9000 Hz must be an ascending range"
    assert_refused(message, "Mfcc", power, [16000], **limits, **counts)
