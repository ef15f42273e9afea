"""A mistake gets one line that names its cause."""

import pytest

from lucilite.tools import cli
from tests.tools.run.samples import echo, save_image, save_text


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_a_bad_option_is_not_buried_under_the_list_of_options(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main([command, "--threads", "0"])
    (line,) = capsys.readouterr().err.splitlines()
    missing = {"edit": "required: -o/--output", "diff": "required: B"}  # These have no threads.
    missing["export"] = missing["edit"]
    missing["exec"] = "unrecognized arguments: --threads"
    cause = missing.get(command, "'0' is not a positive integer")
    assert line.endswith(f"{cause}; see lucilite {command} --help")


def test_no_words_at_all_list_the_commands(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main([])
    assert cli.COMMANDS["validate"][:20] in capsys.readouterr().err


def test_the_systems_errors_read_as_sentences(run):
    run(echo([2]), "--zeros", "--kernels", "no.py").refused("no.py: No such file or directory")


def test_excels_note_of_the_separator_is_no_header(run):
    save_text("x.csv", "sep=;\n1;2\n")
    finished = run(echo([1, 2]), "x.csv", "--json")
    assert finished.values().tolist() == [[1, 2]]
    assert "header" not in finished.err


def test_grey_for_colour_is_a_reported_step(run, rng):
    save_image("x.png", rng.integers(0, 256, (5, 6), "uint8"))
    assert "copied its grey" in run(echo([1, 5, 6, 3]), "x.png").err
