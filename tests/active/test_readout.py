"""Results as solvers print them are read rightly, or refused with the cause."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sinapsa.active.calls import FailedRunError
from sinapsa.active.readout import Readout


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")

    def read(text, targets="mass,sag", file=True, strict=True, comma=False):
        content = text.encode() if isinstance(text, str) else text
        (folder / "out").write_bytes(content)
        readout = Readout(targets.split(",") if targets else [], ["out"] * file, True, strict, comma)
        answer = readout.read(content, folder)
        return list(answer.values()) if isinstance(answer, dict) else answer

    return read


@pytest.mark.parametrize("file", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "120 -0.5",
        "step 1\r\n 1.2D+02\t-.5 \r\n\r\n",
        "[120.0, -5e-1]",
        "120.0,-0.5",
        "\x1b[32mc1 = 120; c2=-0.5\x1b[0m",
        "sag=-0.5 mass=120",
        "sag=-0.5,mass=120",
        "sag = -0.5 mm mass = 120 kg",
        "Beam 2.1\n SAG : -0.5 mm\n MASS: 120kg\nDone in 3 s\n",
        "mass 120\nsag\t\N{MINUS SIGN}0.5",
        "mass,120\nsag,-0.5",
        "Mass [kg] ........ 1.2E+002\nSag (mm) ....: -0.5000D+00",
        "Total mass = 120 +/- 2\nThe tip sag is -0.5.",
        "mass = 120\nsag = -0.5\nallowed sag = 4\nmass flow = 7\nbiomass = 1\nsag_limit = 4",
        "iter 1 mass = 90 sag = nan\niter 2 mass = 120 sag = -0.5",
        "computing mass: done\nmass = 120\nsag = -0.5\n# sag = 9\nwriting sag: ok",
        "mass:\n  120\nsag =\n  -0.5\n",
        '{"sag": -0.5, "mass": 120}',
        'solving\n{"sag": -0.5, "ok": true, "mass": "120"}',
        '{\n "result": {\n  "sag": -0.5,\n  "mass": 120\n },\n "seconds": 3\n}',
        "{'sag': np.float64(-0.5), 'mass': np.float64(120.0)}",
        '<run mass="120"><sag>-0.5</sag></run>',
        "sag,mass\n-0.5,120",
        "sag;mass\n-0.5;120",
        '"case","sag [mm]","mass [kg]"\n"a b",-0.5,120',
        "sag mass\n-0.5 120",
        "# step sag mass\n1 -0.4 90\n2 -0.5 120\n# end",
        "Time step   sag   mass\n  s   mm   kg\n-----------\n 1   -0.5   120\nNormal end",
        "sag mass\n-0.5 120\nReactions\nnode force\n1 7\nend",
        "# step sag mass\n1 -0.4 90\n# step sag mass\n2 -0.5 120",
        "| sag | mass |\n|---|---|\n| -0.5 | 120 |",
        "| mass | 120 |\n| sag | -0.5 |",
        "mass = 120\r\nsag = -0.5\r\n".encode("utf-16"),
        "Träger\nmass = 120\nsag = -0.5 µm".encode("cp1252"),
        "mass = 120\nsag = -0.5".encode("utf-8-sig"),
    ],
)
def test_forms_that_are_read(read, text, file):
    assert read(text, file=file) == [120, -0.5]


@pytest.mark.parametrize("file", [True, False])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5", "decimal comma"),
        ("1,5 2.5", "commas within"),
        ("1_000 2", "not a list of numbers"),
        ("error 42", "not a list of numbers"),
        ("1.5 2\ndone", "not a list of numbers"),
        ("mass = 1,5\nsag = 2", "decimal comma"),
        ("mass = 1,234.5\nsag = 2", "decimal comma"),
        ("mass;sag\n1,5;2", "decimal comma"),
        *[
            (f"sag = 2\nmass = {value}", "not one plain number")
            for value in (
                "1 234.5",
                "1'234",
                "1.2.3",
                "1.5e",
                "1.5 E+03",
                "2 x 10^3",
                "3/4",
                "1.#INF",
                "1+2j",
            )
        ],
        ("mass = 1\nsag = 2\nmass = ********", "mass is no number"),
        ("mass = 1\nsag = 2\nmass =", "mass is no number"),
        ("mass sag\n1 2\n3 *****", "sag is no number"),
        ("step time mass sag\n1 1 1 2\n2 2 3", "unclear whether the table"),
        ("step mass sag\n1 1 2\nWarning: poor mesh\n2 3 4\nend", "unclear whether the table"),
        ("step mass sag\n1 1 2\n2 diverged diverged", "mass is no number"),
        ("mass sag\n1 2\n***** *****", "mass is no number"),
        ("mass sag\n1 2\nseconds 3", "unclear whether the table"),
        ('mass,sag\n999.5,2\n"1,234.5",2', "decimal comma"),
        ("mass = 1\nsag = 0.25-", "not one plain number"),
        ("mass = 1\nmin sag = 2\nmax sag = 3", "'min sag' or 'max sag'"),
        ("mass = 1\nsag(1) = 2\nsag(2) = 3", "'sag(1)' or 'sag(2)'"),
        ("sag = 2\nmass = 1\nmass = 2\nfinal mass = 3", "'mass' or 'final mass'"),
        ('{"final": {"mass": 1, "sag": 2}, "first": {"mass": 3}}', "'final.mass' or 'first.mass'"),
        ("Area (m2) .... 5\nTemp [degC] = 67", "the names are Area, Temp"),
        ("sag = 2 weight = 1", "nothing is called mass; the names are sag, weight"),
        ("weight = 1\ndrop = 2\nsteps = 3 seconds = 4", "nothing is called mass, sag"),
    ],
)
def test_forms_that_are_refused(read, text, cause, file):
    with pytest.raises(FailedRunError, match=re.escape(cause)):
        read(text, file=file)


def test_a_label_may_have_several_words_and_its_case_counts_only_if_it_must(read):
    assert read("min sag = 2\nMax sag = 3\nCl = 4\nCL = 5", "max_sag,Cl,CL") == [3, 4, 5]


def test_by_position_a_file_may_hold_a_number_a_line(read):
    assert read("# results\n120\n-0.5\n") == [120, -0.5]
    assert read("3\n2\n1.234-105\n", "") == 1.234e-105


def test_named_results_are_not_taken_by_position_without_a_word(read):
    with pytest.raises(FailedRunError, match="--target among mass, sag"):
        read("mass = 1\nsag = 2", "")


def test_a_last_line_on_standard_output_counts_for_more_than_a_log(read):
    assert read("trial mass=1 sag=2\n120 -0.5", file=False) == [120, -0.5]
    assert read("step=1\ncd=0.3", "drag", file=False, strict=False) == 0.3


def test_stray_zero_bytes_do_not_make_output_wide(read):
    assert read(b"\0\0\0 job\n120.0,-0.5; 3\n", "", file=False) == [120, -0.5, 3]


def test_decimal_commas_on_request(read):
    assert read("mass;sag\n120,0;-0,5", comma=True) == [120, -0.5]
    with pytest.raises(FailedRunError):
        read("mass = 1.234\nsag = 1", comma=True)


def test_a_unit_may_not_change_between_runs(tmp_path):
    readout = Readout(["time"], [], True, True, False)
    assert readout.read(b"time = 950 ms", tmp_path) == {"time": 950}
    with pytest.raises(FailedRunError, match="was in 'ms' before"):
        readout.read(b"time = 1.2 s", tmp_path)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2),
    st.sampled_from(["{0} {1}", "sag={1} mass={0}", "mass: {0} kg\nsag: {1}", "sag,mass\n{1},{0}"]),
    st.sampled_from(["", ".16E", "+26.16e"]),
)
def test_every_number_comes_back_exactly(read, values, layout, form):
    assert read(layout.format(*(format(value, form) for value in values))) == list(values)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*'=:,;|.-+ \n\t{}[]"#*e1', "mass", "sag", "2.5", "nan"]), max_size=20))
def test_any_text_gives_numbers_or_a_cause(read, parts):
    try:
        answer = read("".join(parts))
    except FailedRunError as error:
        answer = str(error)
    assert answer or answer == 0
