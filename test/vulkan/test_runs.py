"""State, sizes, errors and threads on the GPU."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn, randn, tensor
from torch.export import Dim

import tallow
from test.reports import kernels
from test.support import Function, assert_close
from test.vulkan.lavapipe import count
from test.vulkan.models import Cache, Counter, compiled, small_network

pytestmark = pytest.mark.usefixtures("gpu")


def on_gpu(model, *inputs, **options):
    return tallow.Executor(compiled(model, *inputs, **options), device="gpu")


def step(*positions):
    return tensor(positions), randn(len(positions), 64)


def test_commands_are_recorded_only_for_new_sizes():
    model, x = small_network()
    executor = on_gpu(model, torch.cat([x, x]), dynamic_shapes=({0: Dim("n"), 2: Dim.AUTO},))
    for shape in ((1, 3, 16, 16), (3, 3, 41, 16), (1, 3, 6, 16)):
        x = randn(shape)
        executor(x)
        recorded, submitted, made = map(
            count, ("recorded_dispatches", "submissions", "buffer_bytes")
        )
        assert_close(executor(x * 2), model(x * 2))
        assert (count("recorded_dispatches"), count("buffer_bytes")) == (recorded, made)
        assert count("submissions") == submitted + 1
    executor.trim()
    assert_close(executor(x), model(x))


def test_state_stays_on_the_device(tmp_path):
    model, program = Cache(), compiled(Cache(), *step(0, 1))
    assert not kernels(program.report())
    executor, copied = tallow.Executor(program, device="gpu"), count("recorded_copy_bytes")
    for inputs in (step(0, 1), step(4095, 1), step(7, 7)):
        assert_close(executor(*inputs), model(*inputs))
    assert count("recorded_copy_bytes") - copied < model.rows.nbytes / 4
    np.testing.assert_array_equal(executor.get_state("rows"), model.rows)

    executor(*(inputs := step(2, 3)))
    model(*inputs)
    executor.save_state(tmp_path / "state")
    executor.reset()
    assert_close(executor(*inputs), Cache()(*inputs))
    for other in (executor, tallow.Executor(program, device="cpu")):
        other.load_state(tmp_path / "state")
        assert_close(other(*inputs), model(*inputs))
    executor.set_state("rows", model.rows.fill_(3))
    executor.trim()
    assert_close(executor(*inputs), model(*inputs))


def test_a_full_cache_is_an_error_and_stays_as_it_was():
    executor = on_gpu(Cache(), *step(0, 1))
    executor(*step(0, 1))
    before = executor.get_state("rows")
    with pytest.raises(
        tallow.Error, match=r"(?s)state 'rows' .* has no room.*at: +aten.index_copy"
    ):
        executor(*step(5, 4096))
    np.testing.assert_array_equal(executor.get_state("rows"), before)


def swaps(m, x):
    first = m.a.clone()
    m.a.copy_(m.b + x)
    m.b.copy_(first)
    return m.a * m.b


def reads_old_and_new(m, x):
    old = m.a[1:] * 2
    m.a[::2] = x[:4]
    m.b[2:6] += m.a[:4]
    return old, m.a[:4] + m.b[4:], m.a.view(torch.int32)


def shares_with_a_kernel(m, x):
    m.a.add_(x)
    m.b.copy_(m.a.sort().values * 2)
    return m.b + m.a


def loops(m, x):
    def body(i, y):
        return i + 1, y.index_put((i[None],), (y * m.b).sum()[None].tanh())

    m.a.copy_(torch.while_loop(lambda i, y: i < 8, body, (tensor(0), x + m.a))[1])
    return torch.cond(m.a.sum() > 0, lambda a: a.exp(), lambda a: a * 3, (m.a,))


@pytest.mark.parametrize("function", [swaps, reads_old_and_new, shares_with_a_kernel, loops])
def test_ways_to_use_state(function):
    model = Function(function, a=randn(8), b=randn(8))
    executor = on_gpu(model, randn(8))
    for x in randn(4, 8):
        assert_close(executor(x), model(x))
    assert_close(tensor(executor.get_state("a")), model.a)


def test_methods_share_state_and_a_weight_can_be_replaced():
    class Reader(Counter):
        def forward(self, x):
            return x * self.total

    model, x = Counter(), randn(3, 8)
    methods = {
        name: torch.export.export(own, (x,))
        for name, own in (("write", Counter()), ("read", Reader()))
    }
    executor = tallow.Executor(
        tallow.compile(methods, delegate="vulkan", replaceable=["weight"]), device="gpu"
    )
    executor.run("write", x)
    executor.set_state("weight", model.weight.mul_(-2))
    executor.reset()
    assert_close(executor.run("write", x), model(x))
    assert_close(executor.run("read", x), x * model.total)


def test_random_numbers_are_the_cpus():
    program = compiled(Function(lambda x: x + torch.rand_like(x)), x := randn(50))
    cpu, gpu = (tallow.Executor(program, seed=7, device=device) for device in ("cpu", "gpu"))
    first = cpu(x)
    assert_close([gpu(x), gpu(x)], [first, cpu(x)])
    gpu.reset()
    assert_close(gpu(x), first)


@pytest.mark.parametrize(
    ("function", "bad", "message"),
    [
        (
            lambda x, i: x[i] * 2,
            2**40,
            "index 1099511627776 is out of range for a dimension of size 5",
        ),
        (lambda x, i: x[i] * 2, -6, "index -6 is out of range"),
        (lambda x, i: x.gather(0, i) * 2, -1, "index -1 is out of range"),
        (lambda x, i: x.scatter(0, i, x), 5, "index 5 is out of range"),
        (lambda x, i: x.long() // i[:1], 0, "an integer is divided by zero"),
    ],
)
def test_bad_data_gives_the_cpus_error(function, bad, message):
    x, good = randn(5), tensor([1, 2])
    executor = on_gpu(Function(function), x, good)
    with pytest.raises(tallow.Error, match=rf"(?s){message}.*fix: .*at: +aten"):
        executor(x, tensor([bad, 1]))
    assert_close(executor(x, good), function(x, good))


def test_nan_cannot_be_quantized():
    x = randn(4, 8)
    executor = on_gpu(nn.Linear(8, 8), x, quantize="int8", calibration=[(x,)])
    with pytest.raises(tallow.Error, match="NaN cannot be quantized"):
        executor(x / 0 * 0)


def test_a_lost_device_is_an_error_until_a_reset(gpu):
    model, x = Counter(), randn(2, 8)
    executor = on_gpu(model, x)
    executor(x)
    gpu("lost")
    with pytest.raises(tallow.Error, match=r"(?s)GPU was lost.*fix: +reset"):
        executor(x)
    gpu("")
    for call in (lambda: executor(x), lambda: executor.get_state("total")):
        with pytest.raises(tallow.Error, match="GPU was lost"):
            call()
    gpu("unplugged")
    with pytest.raises(tallow.Error, match="cannot start"):
        executor.reset()
    with pytest.raises(tallow.Error, match="has no device"):
        executor(x)
    gpu("")
    executor.reset()
    assert_close([executor(x), executor(x)], [model(x), model(x)])
    assert executor.device.kind == "gpu"


def test_exhausted_memory_is_an_error(gpu):
    model, x = Counter(), randn(2, 8)
    program = compiled(model, x, dynamic_shapes=({0: Dim("rows")},))
    for faults, options, message in (
        ("full", {}, "out of memory"),
        ("", {"memory_limit": 20 << 20}, "memory limit"),
    ):
        executor, model = tallow.Executor(program, **options), Counter()
        assert_close(executor(x), model(x))
        gpu(faults)
        with pytest.raises(tallow.Error, match=message) as caught:
            executor(randn(200_000, 8))
        assert caught.value.code == 6
        assert_close(executor(x), model(x))
        assert executor.device.kind == "gpu"


def test_weights_that_do_not_fit_stay_on_the_cpu(gpu):
    model, x = nn.Linear(2000, 1000), randn(1, 2000)
    gpu("full")
    executor = tallow.Executor(compiled(model, x))
    assert_close(executor(x), model(x))
    assert executor.device.kind == "cpu" and "out of memory" in executor.device.reason


def test_the_arena_is_split_and_a_larger_tensor_goes_to_the_cpu(gpu):
    def function(x):
        a, b = ((x * scale).expand(-1, 1000).cumsum(1) for scale in (1, 2))
        return (a.flip(1) + b.flip(0)).sum(1)

    gpu("cramped")  # buffers of 8 MiB
    x = randn(1500, 1)
    executor = tallow.Executor(
        compiled(Function(function), x, dynamic_shapes=(({0: Dim("rows")},),))
    )
    for rows, kind in ((x, "gpu"), (randn(3000, 1), "cpu")):
        assert_close(executor(rows), function(rows))
        assert executor.device.kind == kind
    assert "larger than a buffer" in executor.device.reason


def test_a_table_beyond_one_binding():
    table = torch.arange(36_000_000, dtype=torch.float32).view(-1, 1000)  # lavapipe binds 128 MiB
    model = Function(lambda m, rows: m.table[rows], table=table)
    rows = tensor([0, 35_999, 17_999, 18_000, -2])
    assert torch.equal(on_gpu(model, rows)(rows), table[rows])


def test_long_work_is_many_submissions_and_can_be_cancelled():
    model, x = nn.Sequential(*[nn.Linear(512, 512)] * 6), randn(4096, 512)
    executor = on_gpu(model, x, dynamic_shapes=({0: Dim("rows")},))
    assert_close(executor(x[:512]), model(x[:512]))
    start, is_running = count("submissions"), True

    def cancel():
        while is_running:
            if count("submissions") > start + 3:
                executor.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        with pytest.raises(tallow.Error, match="stopped"):
            executor(x)
    finally:
        is_running = False
        thread.join()
    assert_close(executor(x[:3]), model(x[:3]))


def test_executors_on_many_threads_share_the_weights():
    model, inputs = nn.Linear(1024, 1024), randn(4, 2, 1024)
    program = compiled(model, inputs[0])
    executors = [tallow.Executor(program, threads=1, device="gpu") for _ in inputs]
    copied = count("recorded_copy_bytes")
    with ThreadPoolExecutor(len(inputs)) as pool:
        results = pool.map(lambda own, x: [own(x) for _ in range(5)][-1], executors, inputs)
    assert_close(torch.stack(list(results)), model(inputs))
    assert count("recorded_copy_bytes") - copied < 1.5 * model.weight.nbytes


def test_a_forked_child_runs_on_the_cpu(monkeypatch):
    model, x = small_network()
    program, expected = compiled(model, x), model(x).numpy()
    executor = tallow.Executor(program, threads=1)
    executor(x.numpy())
    monkeypatch.delenv("TALLOW_VULKAN_DEVICE")
    if (child := os.fork()) == 0:
        try:
            for own in (executor, tallow.Executor(program, threads=1)):
                np.testing.assert_allclose(own(x.numpy()), expected, atol=1e-5)
                assert own.device.kind == "cpu" and "forked" in own.device.reason
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    executor(x.numpy())
    assert executor.device.kind == "gpu"
