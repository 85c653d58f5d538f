"""The same programs on stock and under the package, with each tool's defaults.

An outcome is right, an exception, or wrong, which includes a crash. Ours may
never be worse than stock's, and where the docs promise it, it must be right.
"""

import itertools

import pytest
from differential import Outcome, assert_no_worse, assert_right, cases
from programs import CONVERTED, PROGRAMS, RANDOM
from support import IS_2_6

NAMES = [*PROGRAMS, *list(RANDOM)[:6]]
# These have no convolution, so they are right with oneDNN in any format.
WITHOUT_A_LAYOUT = 'no convolution', 'between linears', 'only cropped'
WAYS = [
    ('package', 'compiled'),
    ('Python path', 'eager'),
    ('package', 'static_graph'),
    ('Python path', 'traced'),
    ('package', 'eager'),
]


@pytest.mark.parametrize(
    ('name', 'unknown', 'user', 'way'),
    [(*case, *way) for case, way in zip(cases(NAMES), itertools.cycle(WAYS))],
)
def test_training(users, name, unknown, user, way):
    assert_right(users.train(user, False, way, name, unknown))


@pytest.mark.parametrize('name', NAMES[::6])
def test_a_gradient_in_eval_mode(users, name):
    """Stock gives one if the network is so small that it stays eager."""
    assert_no_worse(
        users.train('package', False, 'evaluated', name, ''),
        lambda: users.train('stock', False, 'evaluated', name, ''),
    )


def check_serving(users, name, unknown):
    with users.saved('package', False, name, unknown) as serve:
        bare = serve('stock', 'paddle')
        if name.endswith('C') and not name.startswith(WITHOUT_A_LAYOUT):
            assert_right(serve('package', 'paddle'))
        else:
            assert_right(bare)
    assert_no_worse(
        bare, lambda: users.on_stock(False, 'paddle', name, unknown)
    )


@pytest.mark.parametrize(('name', 'unknown'), cases(NAMES))
def test_serving(users, name, unknown):
    check_serving(users, name, unknown)


@pytest.mark.parametrize(
    ('name', 'unknown'),
    [
        ('a crop after a convolution, NLC', ''),
        ('a crop after a convolution, NHWC', ''),
        ('a crop after a softmax, NDHWC', 'NLDHW'),
        ('a crop after a sine, NHWC', 'NLDHW'),
        ('a crop after a pooling, NHWC', 'N'),
        ('nothing on any axis, NLC', 'NLDHW'),
        ('nothing on any axis, NHWC', ''),
        ('nothing after a pooling, NDHWC', ''),
        ('a write into a copy, NCL', ''),
    ],
)
def test_serving_a_delicate_network(users, name, unknown):
    """Each tells our form from a likely one, on some release."""
    check_serving(users, name, unknown)


def test_a_convolution_that_onednn_gets_wrong_by_itself(users):
    """A server without the package is wrong here, also without the pad."""
    with users.saved(
        'package', False, 'a crop before a bias, NDHWC', ''
    ) as serve:
        assert_right(serve('package', 'paddle'))


IRS = [False] if IS_2_6 else [False, True]


@pytest.mark.parametrize(
    ('name', 'declared', 'runtime'),
    zip(
        NAMES[::2],
        itertools.cycle(['smaller', 'larger']),
        itertools.cycle(['paddle', 'jit.load', 'paddle']),
    ),
)
def test_serving_at_other_sizes(users, name, declared, runtime):
    with users.saved('package', False, name, declared) as serve:
        assert_right(serve('package', runtime))


@pytest.mark.parametrize(('name', 'unknown'), cases(CONVERTED))
def test_loops_and_no_grad(users, name, unknown):
    with users.saved('package', False, name, unknown) as serve:
        assert_right(serve('package', 'paddle'))
    assert_no_worse(
        users.train('package', False, 'compiled', name, unknown),
        lambda: users.train('stock', False, 'compiled', name, unknown),
    )


@pytest.mark.parametrize('layout', ['NLC', 'NHWC'])
def test_a_bare_server_where_stock_crashes(users, layout):
    """Beside stock's crash, a wrong result would count as no worse."""
    name = f'a fill on any axis, {layout}'
    with users.saved('package', False, name, 'N') as serve:
        outcome, details = serve('stock', 'paddle')
    assert outcome < Outcome.WRONG, details


@pytest.mark.parametrize(
    ('name', 'unknown'), [] if IS_2_6 else cases(NAMES)[::5]
)
def test_the_older_ir_on_paddle_3(users, name, unknown):
    """PaddleX asks for it, in order to write a .pdmodel."""
    assert_no_worse(
        users.train('package', True, 'static_graph', name, unknown),
        lambda: users.train('stock', True, 'static_graph', name, unknown),
    )
    with users.saved('package', True, name, unknown) as serve:
        bare = serve('stock', 'paddle')
    assert_no_worse(bare, lambda: users.on_stock(True, 'paddle', name, unknown))


@pytest.mark.parametrize('older_ir', IRS)
@pytest.mark.parametrize(
    'name', ['between linears, NLC', 'channels, NCHW', 'bias, NHWC']
)
def test_a_model_that_stock_saved(users, name, older_ir):
    with users.saved('stock', older_ir, name, 'N') as serve:
        assert_right(serve('package', 'paddle'))


def test_a_fault_is_seen(users):
    """Stock's graph rounds this fill to float32, and so wraps it."""
    wrong = users.on_stock(False, 'paddle', 'largest int32, NCL', '')
    assert wrong[0] == Outcome.WRONG
    with pytest.raises(AssertionError):
        assert_no_worse(wrong, lambda: (Outcome.RAISES, ''))
