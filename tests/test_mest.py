import pickle

import hidden_telegraph as ht
import numpy as np
import pytest
from hidden_telegraph import mest
from scipy import optimize, stats
from scipy.signal import lfilter
from scipy.special import expit

TRUTH = np.array([1.0, -0.5, 0.25])


def regression(seed, n=2000, rho=0.6):
    rng = np.random.default_rng(seed)
    draws = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(n + 200, 3)), axis=0)[200:]
    x = np.column_stack([np.ones(n), draws[:, 1:]])
    return x, x @ TRUTH + draws[:, 0]


def least_squares(u, data):
    x, y = data
    return x * (y - x @ u)[:, None]


def huber(u, data):
    x, y = data
    return x * np.clip(y - x @ u, -1.345, 1.345)[:, None]


def logistic(u, data):
    x, y = data
    return x * ((y > 1) - expit(x @ u))[:, None]


def logistic_jacobian(u, data):
    x, p = data[0], expit(data[0] @ u)
    return -(x.T * p * (1 - p)) @ x / len(x)


def logistic_loglik(u, data):
    x, y = data
    return (y > 1) * (x @ u) - np.logaddexp(0, x @ u)


def sandwich(jacobian, terms):
    bread = np.linalg.inv(jacobian)
    return bread @ mest.long_run_cov(terms, bandwidth="adaptive") @ bread.T / len(terms)


def assert_same(result, params, cov, tolerance):
    se = np.sqrt(np.diag(cov))
    np.testing.assert_allclose((result.params - params) / se, 0, atol=tolerance)
    np.testing.assert_allclose((result.cov - cov) / np.outer(se, se), 0, atol=tolerance)


def test_instrumental_variables_have_a_lopsided_sandwich():
    x, y = regression(0)
    instruments = np.roll(x, 1, axis=0) @ np.triu(np.ones((3, 3)))

    def psi(u, _):
        return instruments * (y - x @ u)[:, None]

    root = np.linalg.solve(instruments.T @ x, instruments.T @ y)
    cov = sandwich(-instruments.T @ x / len(x), psi(root, None))
    assert_same(mest.solve(psi, None, np.zeros(3)), root, cov, 1e-7)
    assert_same(mest.one_step(psi, None, np.zeros(3)), root, cov, 1e-6)


@pytest.mark.parametrize("jacobian", [None, logistic_jacobian])
@pytest.mark.parametrize("steps", [1, 3])
def test_one_step_is_newtons_formula(jacobian, steps):
    data, u = regression(1), np.array([0.1, -0.7, 0.3])
    result = mest.one_step(logistic, data, u, jacobian=jacobian, steps=steps)
    for _ in range(steps):
        u = u - np.linalg.solve(logistic_jacobian(u, data), logistic(u, data).mean(axis=0))
    assert_same(result, u, sandwich(logistic_jacobian(u, data), logistic(u, data)), 1e-4)
    assert result.steps == steps


@pytest.mark.parametrize(
    ("estimate", "function", "options"),
    [
        (mest.solve, logistic, {}),
        (mest.solve, logistic, {"jacobian": logistic_jacobian}),
        (mest.maximize, logistic_loglik, {}),
        (mest.maximize, logistic_loglik, {"gradient": logistic}),
        (mest.maximize, logistic_loglik, {"gradient": logistic, "jacobian": logistic_jacobian}),
    ],
)
@pytest.mark.parametrize("start", [[0, 0, 0], [3, 4, -5]])
@pytest.mark.parametrize(
    ("units", "origin"), [([1, 1, 1], 0), ([1, 1e-15, 1e9], 0), ([1, 1, 1], 2000)]
)
def test_every_route_agrees_in_any_units(estimate, function, options, start, units, origin):
    x, y = data = regression(2)
    root = optimize.root(lambda u: logistic(u, data).mean(axis=0), np.zeros(3), tol=1e-13).x
    change = np.diag(np.array(units, dtype=float))
    change[0, 1] = origin
    back = np.linalg.inv(change)
    cov = back @ sandwich(logistic_jacobian(root, data), logistic(root, data)) @ back.T
    # A given bandwidth, since a rule's choice may change when columns are mixed.
    bandwidth = mest.solve(logistic, data, root).bandwidth
    result = estimate(function, (x @ change, y), back @ start, bandwidth=bandwidth, **options)
    assert_same(result, back @ root, cov, 1e-4)


def test_efficient_step_reports_the_inverse_information():
    data = regression(3, rho=0)
    result = mest.one_step(logistic, data, [0, -0.8, 0.4], efficient=True)
    information = -logistic_jacobian(result.params, data) * result.n
    assert_same(result, result.params, np.linalg.inv(information), 1e-4)
    with pytest.raises(ht.NumericalError, match="negative definite"):
        mest.solve(lambda u, data: -logistic(u, data), data, [0, 0, 0], efficient=True)


@pytest.mark.parametrize("offset", [30, -1e4, 1e6])
def test_huber_is_solved_from_where_it_is_flat(offset):
    x, y = regression(4)
    near = mest.solve(huber, (x, y), TRUTH)
    far = mest.solve(huber, (x, y + offset), np.zeros(3))
    assert_same(far, near.params + np.array([offset, 0, 0]), near.cov, 5e-3)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e9])
def test_a_constant_column_gives_the_delta_method(unit):
    x = np.random.default_rng(5).normal([2, 4], 1, size=(1000, 2)) * unit

    def psi(u, x):
        return np.column_stack([x - u[:2], np.full(len(x), u[0] / u[1] - u[2])])

    result = mest.solve(psi, x, [unit, unit, 1])
    a, b = x.mean(axis=0)
    slopes = np.array([[1, 0], [0, 1], [1 / b, -a / b**2]])
    cov = slopes @ mest.long_run_cov(x) @ slopes.T / len(x)
    assert_same(result, [a, b, a / b], cov, 1e-4)


@pytest.mark.parametrize("n", [501, 20_000, 300_000])
@pytest.mark.parametrize(
    ("estimate", "function"),
    [(mest.solve, lambda u, x: np.sign(x - u)), (mest.maximize, lambda u, x: -np.abs(x - u))],
)
def test_the_median_gets_its_error_although_its_equation_jumps(estimate, function, n):
    x = np.random.default_rng(n).normal(5, 2, size=n)
    result = estimate(function, x, 4.0)
    se = 2 * np.sqrt(np.pi / 2 / n)
    assert abs(result.params[0] - np.median(x)) < 0.2 * se
    # The density is counted from about 1.5·n^(2/3) points.
    assert result.se[0] == pytest.approx(se, rel=4 / np.sqrt(1.5 * n ** (2 / 3)))


@pytest.mark.parametrize("origin", [0, 10, 100])
def test_quantile_regression_needs_no_centring(origin):
    def psi(u, data):
        x, y = data
        return x * (0.75 - (y < x @ u))[:, None]

    se = np.sqrt(0.75 * 0.25 / 2000) / stats.norm.pdf(stats.norm.ppf(0.75))
    for seed in range(200, 220):
        x, y = regression(seed, rho=0)
        result = mest.solve(psi, (x + np.array([0, origin, 0]), y), np.zeros(3))
        assert result.params[1] == pytest.approx(TRUTH[1], abs=4 * se)
        assert result.se[1] == pytest.approx(se, rel=0.35)


def test_steps_back_from_outside_the_parameter_space():
    x = np.random.default_rng(6).normal(3, 0.01, size=1000)
    result = mest.maximize(lambda u, x: stats.norm.logpdf(x, *u), x, [0, 1])
    np.testing.assert_allclose(result.params, [x.mean(), x.std()], rtol=1e-7)
    result = mest.solve(lambda u, x: np.log(u) - np.log(x), x, 1000)
    assert result.params[0] == pytest.approx(stats.gmean(x), rel=1e-10)


def test_an_exact_fit_has_no_error():
    x, _ = regression(7)
    result = mest.solve(least_squares, (x, x @ [0.1, 0, 0.3]), [1, 1, 1])
    np.testing.assert_allclose(result.params, [0.1, 0, 0.3], atol=1e-14)
    assert result.se.max() < 1e-14


def clipped_hard(u, data):
    x, y = data
    return x * np.clip(y - x @ u, -0.5, 0.5)[:, None]


@pytest.mark.parametrize("psi", [least_squares, clipped_hard])
def test_intervals_cover_under_autocorrelation(psi):
    runs = 400
    samples = [regression(seed, 5000, 0.9) for seed in range(100, 100 + runs)]

    def coverage(**options):
        ends = np.array([mest.solve(psi, data, TRUTH, **options).ci() for data in samples])
        return np.mean((ends[..., 0] < TRUTH) & (ends[..., 1] > TRUTH))

    assert coverage() == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / (3 * runs)))
    assert coverage(bandwidth=0, prewhiten=0) < 0.6


def test_one_step_closes_on_the_root_faster_than_root_n():
    def gap(seed, n):
        x, y = data = regression(seed, n)
        start = np.linalg.lstsq(x, y, rcond=None)[0]
        step, root = mest.one_step(huber, data, start), mest.solve(huber, data, start)
        return np.sqrt(n) * np.linalg.norm(step.params - root.params)

    small, large = (np.mean([gap(seed, n) for seed in range(30)]) for n in (300, 30_000))
    assert large < small / 3


def test_results_test_print_and_pickle():
    result = pickle.loads(pickle.dumps(mest.solve(least_squares, regression(8), np.zeros(3))))
    half = stats.norm.ppf(0.9) * np.sqrt(np.diag(result.cov))
    np.testing.assert_allclose(result.ci(0.8).T, [result.params - half, result.params + half])
    gap = result.params - TRUTH
    statistic = gap @ np.linalg.solve(result.cov, gap)
    expected = (statistic, 3, stats.chi2.sf(statistic, 3))
    assert result.wald(values=TRUTH) == pytest.approx(expected)
    assert result.wald([0, 1, 0], -0.5).statistic == pytest.approx((gap[1] / result.se[1]) ** 2)
    for words in ("quadratic spectral", f"bandwidth {result.bandwidth:.2f}", "VAR(1) prewhitening"):
        assert words in result.summary()
    with pytest.raises(ValueError, match="level"):
        result.ci(95)
    with pytest.raises(ht.NumericalError, match="redundant"):
        result.wald([[1, 0, 0], [2, 0, 0]])
    with pytest.raises(ValueError, match="3 coefficients"):
        result.wald([1, 0])


X, Y = regression(9, 200)
TWINS = np.column_stack([X[:, :2], 0.3 * X[:, 0] + X[:, 1]])


@pytest.mark.parametrize("estimate", [mest.solve, mest.one_step])
@pytest.mark.parametrize(
    ("psi", "error", "message"),
    [
        (lambda u, _: least_squares(u, (TWINS, Y)), ht.NumericalError, "singular"),
        (lambda u, _: logistic(u, (TWINS, Y)), ht.NumericalError, "singular"),
        (lambda u, _: X * (Y - u[0] - u[1] * X[:, 1])[:, None], ht.NumericalError, "parameter 2"),
        (lambda u, data: huber(u, data).T, ValueError, r"shape \(n, 3\).*not \(3, 200\)"),
        (lambda u, data: huber(u, data).sum(axis=0), ValueError, r"not \(3,\)"),
        (lambda u, data: huber(u, data)[:0], ValueError, "shape"),
        (lambda u, data: huber(u, data)[:2], ht.DataError, "more than 2 observations"),
        (lambda u, data: huber(u, data)[int(u.any()) :], ValueError, "200 rows at first"),
        (lambda u, data: huber(u, data) / u, ht.DataError, "not finite.*row 0, column 0"),
        (lambda u, data: None, TypeError, "returned None"),
    ],
)
def test_faults_are_named(estimate, psi, error, message):
    with pytest.raises(error, match=message):
        estimate(psi, (X, Y), np.zeros(3))


@pytest.mark.parametrize(
    ("estimate", "function", "options", "message"),
    [
        (mest.solve, lambda u, y: y**2 + u**2, {}, "no convergence|singular"),
        (mest.solve, lambda u, y: y**2 * np.exp(u), {}, "no convergence"),
        (mest.solve, lambda u, y: y - u**9, {"max_steps": 2}, "no convergence in 2 steps"),
        (mest.maximize, lambda u, y: (y - u) ** 2, {}, "no convergence|singular"),
        (mest.maximize, lambda u, y: y * u, {}, "no convergence|singular"),
    ],
)
def test_no_answer_is_made_up(estimate, function, options, message):
    with pytest.raises(ht.NumericalError, match=message):
        estimate(function, Y, 3.0, **options)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("estimate", "function"), [(mest.solve, logistic), (mest.maximize, logistic_loglik)]
)
def test_separated_outcomes_have_no_estimate(estimate, function, seed):
    x, _ = regression(seed, 300)
    with pytest.raises(ht.NumericalError, match=r"no convergence|singular"):
        estimate(function, (x, x[:, 1] + 1), np.zeros(3))


@pytest.mark.parametrize("estimate", [mest.solve, mest.one_step, mest.maximize])
@pytest.mark.parametrize("raised", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_the_users_exception_comes_through(estimate, raised):
    def function(u, y):
        if u[0] != 0:
            raise raised
        return y - u

    with pytest.raises(type(raised)) as caught:
        estimate(function, Y, 0)
    assert caught.value is raised


def test_a_reused_buffer_and_threads_change_nothing():
    data = regression(10, 60_000)
    buffer = np.empty((60_000, 3))

    def psi(u, data):
        buffer[:] = huber(u, data)
        return buffer

    one, two = mest.solve(huber, data, TRUTH, threads=1), mest.solve(psi, data, TRUTH, threads=2)
    assert np.array_equal(one.params, two.params)
    assert np.array_equal(one.cov, two.cov)


def moments_of(u, x):
    return np.column_stack([x - u[0], (x - u[0]) ** 2 - u[1]])


@pytest.mark.parametrize("estimator", [mest.solve, mest.one_step])
@pytest.mark.parametrize("factor", [5000, 2, 0.5, -1])
@pytest.mark.filterwarnings("error")
def test_a_wrong_jacobian_is_named(estimator, factor):
    x = np.random.default_rng(0).normal(3, 2, 5000)
    with pytest.raises((ht.FitWarning, ht.NumericalError), match="far from the numerical Jacobian"):
        estimator(moments_of, x, [2.9, 4.1], jacobian=lambda u, x: -factor * np.eye(2))


@pytest.mark.parametrize("n", [30, 300, 5000])
@pytest.mark.filterwarnings("error")
def test_an_expected_jacobian_passes(n):
    def sign(u, x):
        return np.sign(x - u[0])

    for seed in range(20):
        x, y = regression(seed, n)
        found = mest.solve(
            least_squares, (x, y), TRUTH, jacobian=lambda u, data: -np.diag((data[0] ** 2).mean(0))
        )
        assert found.params == pytest.approx(np.linalg.lstsq(x, y)[0], abs=1e-4)
        z = np.random.default_rng(seed).normal(size=n)
        mest.one_step(sign, z, [z.mean()], jacobian=lambda u, x: -2 * stats.norm.pdf(0))


def test_one_step_from_afar_warns():
    x = np.random.default_rng(0).normal(3, 2, 5000)
    with pytest.warns(ht.FitWarning, match="still far from zero"):
        mest.one_step(moments_of, x, [0, 1])


@pytest.mark.parametrize("loss", [np.square, np.abs, np.cosh])
def test_a_loss_is_called_unbounded(loss):
    x = np.random.default_rng(0).normal(3, 2, 5000)
    with pytest.raises(ht.NumericalError, match="unbounded"):
        mest.maximize(lambda u, x: loss(x - u[0]), x, [0.0])
