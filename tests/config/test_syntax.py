import pytest

from moorage.config.syntax import BadValueError, boolean, duration_s, integer


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("-0", 0),
        ("10m", 600),
        ("+5s", 5),
        ("-1m30s", -90),
        ("1.5h", 5400),
        ("30m1h", 5400),
        (".5s", 0.5),
        ("5.s", 5),
        ("1ms", 0.001),
        ("1m1s1ms", 61.001),
        ("2us", 2e-6),
        ("2\N{MICRO SIGN}s", 2e-6),
        ("2\N{GREEK SMALL LETTER MU}s", 2e-6),
        ("1.9ns", 1e-9),
        ("2562047h", 2562047 * 3600),
    ],
)
def test_a_duration_is_read_as_go_reads_it(text, seconds):
    assert duration_s(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "10", "00", "s", ".s", "1d", "1S", "1 s", "1h 30m", "1h-30m", "1e3s", "1_0s", "٣s", "2562048h"]
)
def test_what_go_would_not_take_for_a_duration_is_refused(text):
    with pytest.raises(BadValueError, match="duration"):
        duration_s(text)


def test_a_boolean_has_six_spellings_each_way():
    assert {boolean(text) for text in ("1", "t", "T", "true", "True", "TRUE")} == {True}
    assert {boolean(text) for text in ("0", "f", "F", "false", "False", "FALSE")} == {False}


@pytest.mark.parametrize("text", ["", "yes", "on", "tRUE", "2"])
def test_other_words_are_not_booleans(text):
    with pytest.raises(BadValueError, match="true or false"):
        boolean(text)


@pytest.mark.parametrize(("text", "number"), [("+7", 7), ("010", 10), (str(-(2**63)), -(2**63))])
def test_an_integer_is_decimal(text, number):
    assert integer(text) == number


@pytest.mark.parametrize("text", ["", "1.0", "1_000", "0x10", "1e3", "٣", str(2**63)])
def test_other_numbers_are_not_integers(text):
    with pytest.raises(BadValueError, match="whole number"):
        integer(text)


@pytest.mark.parametrize(("read", "text"), [(integer, "0"), (duration_s, "1s")])
def test_a_megabyte_is_refused_like_any_other_bad_value(read, text):
    with pytest.raises(BadValueError):
        read(text * 1_000_000)
