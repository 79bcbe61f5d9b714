"""Where the workers run."""

import os

import pytest
import torch
from torch import nn

import tallow
from test.commands import finish, output_of, start_python
from test.support import ALL_ON_XNNPACK

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")
START = """
    import os, sys, time, numpy, tallow
    def run(threads):
        before = set(os.listdir("/proc/self/task"))
        executor = tallow.Executor(tallow.load(sys.argv[1]), threads)
        y = executor(numpy.ones((512, 64), numpy.float32))
        return executor, y, [int(id) for id in set(os.listdir("/proc/self/task")) - before]
"""
# As an app's sandbox may.
HIDE_THE_CPU = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  if (!strstr(path, "/proc/cpuinfo") && !strstr(path, "/system/cpu"))
    return openat(AT_FDCWD, path, flags, va_arg(rest, int));
  errno = EACCES;
  return -1;
}
"""


@pytest.fixture
def model(tmp_path):
    layer = nn.Linear(64, 64, bias=False)
    nn.init.constant_(layer.weight, 0.5)
    tallow.compile(layer, (torch.ones(512, 64),), **ALL_ON_XNNPACK).save(tmp_path / "model.tlw")
    return tmp_path / "model.tlw"


@needs_two_cores
def test_workers_leave_the_core_that_openmp_binds_the_caller_to(model):
    script = """
    assert len(os.sched_getaffinity(0)) == 1
    executor, _, (worker,) = run(2)
    print(len(os.sched_getaffinity(0)), len(os.sched_getaffinity(worker)))
    """
    bound = {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    process = start_python("\n    import torch" + START + script, model, env=bound)
    assert finish(process) == f"1 {len(os.sched_getaffinity(0))}"


@needs_two_cores
def test_workers_stay_within_the_cores_of_a_process_that_is_bound(model):
    script = """
    executor, _, (worker,) = run(2)
    print(len(os.sched_getaffinity(worker)), len(run(None)[2]))
    """
    core = {min(os.sched_getaffinity(0))}
    process = start_python(START + script, model, preexec_fn=lambda: os.sched_setaffinity(0, core))
    assert finish(process) == "1 0"


def test_a_model_with_a_blob_runs_where_the_cpu_cannot_be_read(model, tmp_path):
    (tmp_path / "hide.c").write_text(HIDE_THE_CPU)
    output_of("gcc", "-shared", "-fPIC", tmp_path / "hide.c", "-o", tmp_path / "hide.so")
    script = """
    print(numpy.unique(run(2)[1]))
    os.environ["TALLOW_BODY"] = "xnnpack"
    try:
        run(2)
    except tallow.Error as error:
        print("refused")
    """
    process = start_python(START + script, model, env={"LD_PRELOAD": str(tmp_path / "hide.so")})
    assert finish(process) == "[32.]\nrefused"
