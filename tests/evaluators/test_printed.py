import pytest
from hypothesis import given
from hypothesis import strategies as st

from parsimo.evaluators.printed import read_number, read_printed


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1.5E+03", 1500),
        ("1.5D+03", 1500),
        ("-.5", -0.5),
        ("3.", 3),
        ("1.5 mW", 1.5),
        ("60deg", 60),
        ("80dB", 80),
        ("2 N/mm^2", 2),
        ("300 K", 300),
        ("4 [kg]", 4),
        ("7;", 7),
        ("5 # best", 5),
        ("1.5 N m", 1.5),
        ("2 m", 2),
    ],
)
def test_reads_numbers_as_simulators_print_them(text, number):
    assert read_number(text)[0] == number


@pytest.mark.parametrize(
    "text",
    [
        "1.5k",
        "1.5 k",
        "1.5kHz",
        "2meg",
        "3u",
        "1,5",
        "1,500.0",
        "1 500",
        "1.5-100",
        "*****",
        "1.2.3",
        "1.5e",
        "",
        "1+2j",
        "2j",
        "1.5 x 10^3",
        "1.5 E+03",
        "2 million",
        "0x1F",
        "1_500",
        "1/3",
        "12:30",
    ],
)
def test_refuses_what_could_mean_another_number(text):
    assert read_number(text) is None


@given(st.floats(allow_nan=False))
def test_reads_any_float_exactly(number):
    assert read_printed(f"y = {number!r}\n", ["y"]).values == {"y": number}


@pytest.mark.parametrize(
    "text",
    [
        "mass = 9\nmass = 1\r\nGAIN=2\n",
        "Doing analysis at TEMP = 27.0 and gain = 27\n=====\n  mass  =  1.0e+00\ngain = 2\n",
        "mass = 1, gain = 2",
        "mass = 9\n\x1b[1;32mmass = 1\x1b[0m\ngain = 2\ngain == 3",
        ' Solver 2\n {"mass": 1, "gain": 2}',
        'starting\n{"mass": 1, "gain": 2}\ndone',
        '{"mass": 5}\n{\n  "mass": 1,\n  "gain": "2"\n}',
    ],
)
def test_takes_the_last_value_from_lines_or_json(text):
    assert read_printed(text, ["mass", "gain"]).values == {"mass": 1, "gain": 2}


def test_keeps_other_numbers_and_nested_names():
    assert read_printed('{"wing": {"mass": 1}, "steps": 4}', ["wing.mass"]).values == {
        "wing.mass": 1,
        "steps": 4,
    }


@pytest.mark.parametrize(("text", "name"), [("t = 0.5", "T"), ("cl = 1\nCL = 2", "Cl")])
def test_a_name_in_another_case_is_not_taken_where_it_may_be_another_output(text, name):
    assert name not in read_printed(text, [name]).values


@pytest.mark.parametrize("last", ['{"mass": nan}', '{"mass": 1,}', '{"mass": 1'])
def test_an_earlier_value_does_not_stand_in_for_broken_json(last):
    assert "broken JSON" in read_printed(f'{{"mass": 5}}\n{last}\n', ["mass"]).values["mass"]
    assert read_printed(f'{last}\n{{"mass": 5}}\n{{"log": oops', ["mass"]).values["mass"] == 5
