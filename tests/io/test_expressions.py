import awkward as ak
import numpy as np
import pytest

from unsmear import UnsmearError
from unsmear.io.expressions import Expression

BRANCHES = {
    "Jet.PT": ak.Array([[50.0, 20.0], [], [90.0]]),
    "id": ak.Array([[6, 0], [], [2]]),
    "index": ak.Array([[1, 5], [], [-1]]),
    "n": ak.Array(np.array([2, 0, 1], np.uint32)),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Jet.PT > 30 && (id & 4) != 0", [[True, False], [], [False]]),
        ("not (n > 1 or n == 0)", [False, False, True]),
        ("!(n > 1) && !n", [False, True, False]),
        ("30 < Jet.PT < 60", [[True, False], [], [False]]),
        ("Jet.PT[0] > 60 || n == 0", [False, True, True]),
        ("Jet.PT[1]", [20, None, None]),
        ("Jet.PT[index]", [[20, None], [], [None]]),
        ("sum(Jet.PT[Jet.PT > 30]) / 10 + count(id)", [7, 0, 10]),
        ("n - 1", [1, -1, 0]),
        ("where(id == 0, -1, sqrt(id ** 2))", [[6, -1], [], [2]]),
        ("near(id, 0 * id + 3.1, index + 5, 0 * id - 3.1, 0.2)", [[True, False], [], [False]]),
    ],
)
def test_expressions(text, expected):
    assert Expression(text)(BRANCHES).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n > 1 & n < 5", "write && and"),
        ("sqr(n)", "Did you mean 'sqrt'"),
        ("n >", "no valid expression"),
        ("open('x')", "no function 'open'"),
        ("n.tolist()", "not allowed"),
        ("[x for x in n]", "not allowed"),
    ],
)
def test_mistakes_and_anything_but_arithmetic_are_refused(text, message):
    with pytest.raises(UnsmearError, match=message):
        Expression(text)(BRANCHES)
