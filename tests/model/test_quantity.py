import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.model.quantity import AMOUNT_MAX, LENGTH_MAX, QuantityError, shortened, thousandths, units
from moorage.model.resources import format_amount
from tests.properties import repeatable

DECIMAL = [(suffix, Fraction(1000) ** power) for power, suffix in enumerate([*"num", "", *"kMGTPE"], start=-3)]
BINARY = [(f"{letter}i", Fraction(1024) ** power) for power, letter in enumerate("KMGTPE", start=1)]

digits = st.text("0123456789", max_size=22)
exponents = st.builds(
    lambda e, power: (f"{e}{power}", Fraction(10) ** power), st.sampled_from("eE"), st.integers(-60, 60)
)


@repeatable
@given(st.sampled_from(["", "+", "-"]), digits, digits, st.sampled_from(DECIMAL + BINARY) | exponents)
def test_a_quantity_is_its_exact_value_rounded_away_from_zero_and_capped(sign, whole, fraction, scale):
    suffix, factor = scale
    size = min(math.ceil(Fraction(f"0{whole}.{fraction}0") * factor * 1000), AMOUNT_MAX * 1000)
    assert thousandths(f"{sign}{whole}.{fraction}{suffix}") == (-size if sign == "-" else size)


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("+1", 1000),
        ("250m", 250),
        ("1n", 1),
        ("1E", 10**21),
        ("1E3", 10**6),
        ("1e+3", 10**6),
        ("10e-3", 10),
        ("1.1Ki", 1_126_400),
        ("Gi", 0),
        ("9007199254740993", 9_007_199_254_740_993_000),  # The first integer that a float cannot hold.
        (2, 2000),
        (0.1, 100),
        (1e-7, 1),
    ],
)
def test_untidy_spellings_and_bare_numbers_are_read(quantity, expected):
    assert thousandths(quantity) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("1e999999999999", AMOUNT_MAX, id="huge"),
        pytest.param("1e-999999999999", 1, id="tiny"),
        pytest.param("0e999999999999", 0, id="huge zero"),
        pytest.param(f"0.{'0' * 899}7e900", 7, id="a long fraction cancels the exponent"),
        pytest.param(f"7{'0' * 900}e-900", 7, id="a long number cancels the exponent"),
        pytest.param("8Ei", AMOUNT_MAX, id="one past the cap"),
    ],
)
def test_an_extreme_exponent_is_never_worked_out_in_full(text, expected):
    assert units(text) == expected


@pytest.mark.parametrize(("text", "expected"), [("100m", 1), ("1000m", 1), ("1001m", 2), ("0", 0)])
def test_whole_units_round_up(text, expected):
    assert units(text) == expected


@pytest.mark.parametrize(
    "quantity",
    ["", " ", "1K", "1ki", "1KiB", "1 Gi", "1e", "1e1.5", "1e3Ki", "1..2", "--1", "1_0", "0x10", "nan", "٣", math.inf],
)
def test_anything_else_is_refused_with_examples(quantity):
    with pytest.raises(QuantityError, match="such as 2, 500m"):
        thousandths(quantity)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+{zeros}700", 700),
        ("{zeros}2Ki", 2048),
        ("1e{zeros}3", 1000),
        ("{zeros}100.005", 101),
        ("1{zeros}1", AMOUNT_MAX),
        ("1{zeros}1m", AMOUNT_MAX),
    ],
)
def test_the_long_spellings_that_the_api_server_keeps_are_shortened(text, expected):
    assert units(shortened(text.format(zeros="0" * 100_000))) == expected


def test_an_endless_number_is_refused_in_few_words():
    with pytest.raises(QuantityError) as refusal:
        thousandths("1" * (LENGTH_MAX + 1))
    assert len(str(refusal.value)) < 120


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 2000, "2"),
        ("cpu", 1500, "1500m"),
        ("memory", 3 << 29, "1536Mi"),
        ("memory", 1025, "1025"),
        ("memory", 0, "0"),
        ("ephemeral-storage", 1 << 30, "1Gi"),
        ("hugepages-2Mi", 4 << 20, "4Mi"),
        ("nvidia.com/gpu", 1024, "1024"),
    ],
)
def test_an_amount_is_shown_as_a_manifest_would_have_it(resource, amount, text):
    assert format_amount(resource, amount) == text
