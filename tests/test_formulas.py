import math
import pickle
import random

import pytest

from elastisim_py.model.formula import Formula, FormulaError
from elastisim_py.model.scope import Scope


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("10 - 3 - 2", 5),
        ("2 ^ 3 ^ 2", 512),
        ("-2 ^ 2", -4),
        ("2 ^ -1", 0.5),
        ("2 * -x", -6),
        ("-7 % 3", -1),
        ("7.5 % 2", 1.5),
        ("1e3 + .5 + 2.", 1002.5),
        ("1 < 2 == 1", 1),
        ("x = 3 and x <> 4 and x != 5", 1),
        ("1 or 0 and 0", 1),
        ("0 | 1 & 1", 1),
        ("1 xor 1", 0),
        ("not(0) + 1", 2),
        ("not x > 5", 1),
        ("x > 2 ? 10 : 20", 10),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("1 + (0 ? 1 : 2)", 3),
        ("IF(x < 2, undefined, 7)", 7),
        ("min(4, x, 5) + max(1, 2)", 5),
        ("round(2.5) - round(-2.5)", 6),
        ("trunc(-1.7) + floor(-1.2) + ceil(1.2) + abs(-4)", 3),
        ("clamp(1, 9, 4) + clamp(1, -9, 4)", 5),
        ("log(exp(2)) + log2(8) + log10(100) + sqrt(9) + pow(2, 3)", 18),
        ("sin(0) + cos(0) + 4 * atan(1)", 1 + math.pi),
        ("2(x + 1) + [1 + 1]{2}", 12),
        ("min(5, 1 / 0) + max(1, log(0))", 6),
    ],
)
def test_value(text, value):
    formula = pickle.loads(pickle.dumps(Formula(text)))
    assert formula.evaluate({"x": 3.0}) == pytest.approx(value)


def test_arithmetic_agrees_with_python_on_random_expressions():
    rng = random.Random(0)

    def draw(depth):
        if not depth:
            return repr(number := rng.uniform(1, 9)), number
        (a, x), (b, y) = draw(depth - 1), draw(rng.randrange(depth))
        return rng.choice([(f"({a} + {b} * 2)", x + y * 2), (f"({a} / 3 - {b})", x / 3 - y)])

    for text, value in (draw(4) for _ in range(200)):
        assert Formula(text).evaluate({}) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("1 +", "found the end"),
        ("(1", r"expected '\)'"),
        ("10GB", "found 'GB' at character 3"),
        ("1,5", "found ',' at character 2"),
        ("2 ** 3", "found '\\*'"),
        ("sqr(4)", "did you mean 'sqrt'"),
        ("pow(4)", "takes 2"),
        ("__import__('os')", "unknown function"),
        ("(" * 5000 + "1" + ")" * 5000, "more than 100"),
        ("-" * 5000 + "1", "more than 100"),
        ("+".join(["1"] * 5000), "more than 100"),
        ("1" * 30_000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_formula_is_explained(text, message):
    with pytest.raises(FormulaError, match=message):
        Formula(text)


@pytest.mark.parametrize("text", ["1/0", "0/0", "sqrt(-1)", "10^400", "(-8)^0.5", "1 % 0", "1 - 2"])
def test_an_amount_must_be_finite_and_not_negative(text):
    with pytest.raises(FormulaError, match=r"flops .* but must"):
        Scope({}, {}).amount(Formula(text), "flops")


def test_an_argument_may_be_a_formula_but_not_of_itself():
    scope = Scope({"a": "1 + b", "b": "2", "loop": "loop + 1"}, {})
    assert scope.amount(Formula("2 * a"), "") == 6
    with pytest.raises(FormulaError, match="name each other"):
        scope.amount(Formula("loop"), "")
