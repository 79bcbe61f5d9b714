"""What torch.export assumes or loses, and what a tensor stores besides its elements."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim
from torchvision.ops import nms

import tallow
from test.support import Function, assert_close, check, compile_plain, export

ROWS = ({0: Dim.AUTO},)
FULL_ERROR = r"(?s){}.*cause: .*fix: "


def run(model, *inputs, **options):
    return tallow.Executor(tallow.compile(model, inputs, **options))


def write_through_a_copy(x):
    y = x * 1
    y.t().contiguous().add_(1)
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.squeeze(),
        lambda x: x.squeeze(0).softmax(0),
        write_through_a_copy,
        lambda x: x[-2:],
    ],
)
def test_a_size_of_one_that_changes_the_meaning_is_refused(function, tmp_path):
    calls, refused = [(randn(5, 4),)], [(randn(1, 4),)]
    check(function, (randn(3, 4),), tmp_path, dynamic_shapes=ROWS, calls=calls, refused=refused)


def test_a_size_of_one_that_changes_nothing_runs(tmp_path):
    def function(x):
        return x.squeeze(1).transpose(1, 2).contiguous().relu_().flatten(1) + x.flatten(1)

    check(
        function, (randn(3, 1, 4, 5),), tmp_path, dynamic_shapes=ROWS, calls=[(randn(1, 1, 4, 5),)]
    )


def test_one_hit_under_squeeze_is_refused(tmp_path):
    x = torch.tensor([1.0, -1, 1])
    check(lambda x: (x > 0).nonzero().squeeze(), (x,), tmp_path, refused=[(-x,)])


def test_a_branch_on_a_size_of_one():
    shapes = (ROWS,)
    differs = Function(lambda x: x - x.mean(0) if x.shape[0] > 1 else x)
    with pytest.raises(tallow.Error, match="!= 1"):
        run(differs, randn(3, 4), dynamic_shapes=shapes)(randn(1, 4))
    short_cut, x = Function(lambda x: x.cumsum(0) if x.shape[0] > 1 else x), randn(1, 4)
    assert_close(run(short_cut, randn(3, 4), dynamic_shapes=shapes)(x), x)


def test_suppression_of_no_box_or_one(tmp_path):
    def detect(boxes, scores):
        sure = scores > 0.5
        return boxes[sure][nms(boxes[sure], scores[sure], 0.4)]

    corners = torch.rand(9, 2) * 50
    boxes = torch.cat([corners, corners + 15], 1)
    calls = [(boxes, torch.zeros(9)), (boxes, torch.eye(9)[3]), (boxes[[0] * 9], torch.ones(9))]
    check(detect, (boxes, torch.rand(9)), tmp_path, calls=calls)


def test_one_example_for_two_inputs(tmp_path):
    model, same, a, b = Function(torch.sub), randn(4), randn(4), randn(4)
    assert_close(run(model, same, same)(a, b), a - b)
    merged = torch.export.export(model, (same, same))
    for program in (tallow.compile(merged), compile_plain(merged, tmp_path)):
        assert_close(tallow.Executor(program)(a, a.clone()), a - a)
        with pytest.raises(tallow.Error, match=FULL_ERROR.format("one tensor was the example")):
            tallow.Executor(program)(a, b)
    unused = torch.export.export(Function(lambda x, y: y * 2), (a, b))
    assert_close(tallow.Executor(compile_plain(unused, tmp_path))(a, b), b * 2)


def test_guards_outlive_decomposing(tmp_path):
    model = Function(lambda x, y: F.huber_loss(y, y * 2) + (1 if x.shape[0] > y.shape[0] else -1))
    torch.export.save(export(model, (randn(6), randn(3)), ROWS * 2), tmp_path / "m.pt2")
    program = tallow.compile(torch.export.load(tmp_path / "m.pt2"), decompositions=["huber_loss"])
    with pytest.raises(tallow.Error, match="condition"):
        tallow.Executor(program)(randn(4), randn(7))


class Remembers(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.register_buffer("past", torch.zeros(1, 4))
        self.register_buffer("late", None)
        self.plain, self.count, self.seen, self.step = torch.zeros(4), 0, [], step

    def forward(self, x):
        return self.step(self, x)


def grows(m, x):
    m.past = torch.cat([m.past, x])
    return m.past.sum(0)


def starts_empty(m, x):
    m.late = x if m.late is None else m.late + x
    return m.late * 2


def in_a_plain_attribute(m, x):
    m.plain = m.plain + x[0]
    return m.plain * 2


def counts(m, x):
    m.count += 1
    return x * m.count


def in_a_list(m, x):
    m.seen.append(x)
    return sum(m.seen)


@pytest.mark.parametrize("step", [grows, starts_empty, in_a_plain_attribute, counts, in_a_list])
def test_state_that_is_no_fixed_buffer_is_refused(step):
    with pytest.raises(tallow.Error, match=FULL_ERROR.format("keeps state.*'0[.]")):
        tallow.compile(nn.Sequential(Remembers(step)), (randn(1, 4),))


def test_a_cache_or_a_record_is_no_state():
    def step(m, x):
        if m.past.shape[0] < x.shape[0]:
            m.past = torch.arange(x.shape[0] * 4.0).view(-1, 4)
        m.count += 1
        m.plain = x.sum(0)
        return x + m.past

    model, x = nn.Sequential(Remembers(step)), randn(3, 4)
    reference, executor = copy.deepcopy(model), run(model, x)
    for _ in range(2):
        assert_close(executor(x), reference(x))


class Aliases(nn.Module):
    def __init__(self, view, as_buffer):
        super().__init__()
        self.register_buffer("whole", torch.arange(8.0).view(2, 4))
        (self.register_buffer if as_buffer else self.__setattr__)("part", view(self.whole))

    def forward(self, x):
        with torch.no_grad():
            self.part.mul_(0.5)
        self.whole.add_(x)
        return self.whole * self.part.sum(), self.part


@pytest.mark.parametrize("view", [lambda x: x[1], lambda x: x.t()[1:], lambda x: x[:]])
@pytest.mark.parametrize("as_buffer", [False, True])
def test_tensors_that_share_memory(view, as_buffer):
    model, reference, x = Aliases(view, as_buffer), Aliases(view, as_buffer), randn(4)
    executor = run(model, x)
    assert_close(model.whole, reference.whole)
    for _ in range(3):
        assert_close(executor(x), reference(x))


def test_buffers_side_by_side_in_one_storage(tmp_path):
    keys, values = torch.zeros(2, 4)
    model = Function(lambda m, x: m.keys.add_(x) * m.values.sub_(x), keys=keys, values=values)
    executor, x = tallow.Executor(compile_plain(export(model, (randn(4),)), tmp_path)), randn(4)
    assert_close([executor(x), executor(x)], [-x * x, -4 * x * x])


def test_conjugated_and_negated_weights():
    spectrum = torch.fft.rfft(randn(16)).conj()

    def function(m, x):
        return torch.fft.irfft(torch.fft.rfft(x) * m.spectrum), x[:9] * m.negated

    model, x = Function(function, spectrum=spectrum, negated=spectrum.imag), randn(16)
    assert_close(run(model, x)(x), model(x))


def test_a_conjugate_sees_a_write(tmp_path):
    def function(x):
        spectrum = torch.fft.rfft(x)
        conjugate = spectrum.conj()
        spectrum.mul_(2)
        return torch.fft.irfft(conjugate)

    model, x = Function(function), randn(8)
    assert_close(run(model, x)(x), model(x))
    with pytest.raises(tallow.Error, match="conjugate"):
        compile_plain(export(model, (x,)), tmp_path)


def test_any_byte_but_zero_is_true():
    def function(a, b):
        return ~a, a & b, a ^ b, a == b, a.sum(), a.cumsum(0), torch.where(a, 1, 2), (a | b).float()

    a, b = (np.array(x, np.uint8) for x in ([255, 2, 0, 1, 0], [1, 4, 0, 0, 128]))
    clean = torch.tensor(a != 0), torch.tensor(b != 0)
    actual = run(Function(function), *clean)(a.view(bool), b.view(bool))
    assert_close(actual, function(*clean))


def test_buffers_are_shared_by_name_or_by_tensor_and_never_by_chance():
    x, memory = torch.ones(2), torch.zeros(2)
    write = export(Function(lambda m, x: m.h.add_(x) * 1, h=memory), (x,))
    read = export(Function(lambda m, x: m.other * x, other=memory), (x,))
    executor = tallow.Executor(tallow.compile({"write": write, "read": read}))
    assert_close((executor.run("write", x), executor.run("read", x)), (x, x))
    unrelated = export(Function(lambda m, x: m.h + x, h=torch.full((2,), 100.0)), (x,))
    with pytest.raises(tallow.Error, match=FULL_ERROR.format("'h' with different contents")):
        tallow.compile({"write": write, "unrelated": unrelated})


def test_a_written_input_must_share_no_memory():
    executor = run(Function(lambda x, y: x.add_(1) + y), randn(3), randn(3))
    memory = torch.zeros(3, 4)
    flat = memory.view(-1)
    for x, y in [
        (flat[:3],) * 2,
        (flat[:3], flat[2:5]),
        (memory[:, 1], flat[3:6]),
        (flat[:1].expand(3), flat[4:7]),
    ]:
        with pytest.raises(tallow.Error, match=FULL_ERROR.format("share memory")):
            executor(x, y)
    assert not memory.any()
    for x, y in [
        (memory[:, 0], memory[:, 1]),
        (flat[9:12], flat[5:8]),
        (memory[:, 2].numpy()[::-1], flat[3:6].numpy()),
    ]:
        expected = torch.tensor(np.array(x) + 1 + np.array(y))
        assert_close(executor(x, y), expected)
