"""Damage to a file's bytes, made with no knowledge of its structure."""

_WORDS = (0, 1, 2, 3, 4, 8, 127, 255, 2**15, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 4, 2**32 - 1)


def flip_a_bit(rng, content):
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)


def set_a_byte(rng, content):
    content[rng.randrange(len(content))] = rng.choice((0, 1, 127, 128, 255, rng.randrange(256)))


def set_a_word(rng, content):
    at = _word_position(rng, content)
    content[at : at + 4] = rng.choice(_WORDS).to_bytes(4, "little")


def nudge_a_word(rng, content):
    at = _word_position(rng, content)
    word = int.from_bytes(content[at : at + 4], "little") + rng.choice((-8, -4, -1, 1, 4, 8))
    content[at : at + 4] = (word % 2**32).to_bytes(4, "little")


def copy_a_run(rng, content):
    source, target = _word_position(rng, content), _word_position(rng, content)
    run = content[source : source + rng.choice((4, 8, 32))]
    content[target : target + len(run)] = run


def drop_a_run(rng, content):
    """It may reach the end, as in a download that was cut off."""
    at = rng.randrange(len(content)) + 1
    del content[at : at + rng.choice((1, 4, 16, len(content)))]


def _word_position(rng, content):
    return rng.randrange(len(content)) & ~3


BYTE_MUTATIONS = [flip_a_bit, set_a_byte, set_a_word, nudge_a_word] * 3 + [copy_a_run, drop_a_run]
