import sys

import pytest
import torch
from support.commands import spawn
from support.reference import ROOT
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from acan_train import encoders
from acan_train.contract import STEPPING, new_method, random_batch
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.learning.settings import Steps
from acan_train.learning.stepper import Stepper
from acan_train.runtime.hardware import start_accelerator


def reads_in_a_step(method):
    """The calls that would make the host wait for a GPU. On a CPU, some of them reach no kernel."""
    aten, used = torch.ops.aten, set()
    waiting = {aten._local_scalar_dense, aten.item, aten.nonzero, aten.masked_select, aten._unique2}
    waiting |= {torch.Tensor.cpu, torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__}

    class Kernels(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            used.add(function.overloadpacket)
            return function(*args, **(kwargs or {}))

    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            names_the_host = "cpu" in [each for each in (*args, *(kwargs or {}).values()) if isinstance(each, str)]
            used.add(torch.Tensor.cpu if function is torch.Tensor.to and names_the_host else function)
            return function(*args, **(kwargs or {}))

    stepper, batch = Stepper(method, Steps(), 10, start_accelerator("fp32")), random_batch(method)
    with Kernels(), Calls():
        stepper(batch, 1)
    assert aten.convolution_backward in used
    return used & waiting


@pytest.mark.parametrize("name", STEPPING)
def test_a_step_never_reads_a_value_back_from_the_device(name):
    assert not reads_in_a_step(new_method(name))


@pytest.mark.parametrize("read", [torch.Tensor.cpu, torch.Tensor.tolist, lambda x: x.to("cpu"), lambda x: int(x[0])])
def test_each_way_of_reading_a_value_back_is_noticed(read):
    method = new_method("source-only")
    loss = method.loss
    method.loss = lambda batch, context: (read(batch.source_labels), loss(batch, context))[1]
    assert reads_in_a_step(method)


def test_the_step_benchmark_and_the_loss_tests_need_no_video_library():
    script = "import runpy, sys; sys.modules.update(av=None, decord=None, webdataset=None); "
    files = "../scripts/benchmarks/benchmark_step.py", "conftest.py", "train/test_losses.py"
    script += f"[runpy.run_path(file) for file in {files}]"
    assert spawn(sys.executable, "-c", script + "; print('loaded')", cwd=ROOT / "tests") == "loaded\n"


def test_a_network_for_apples_mps_keeps_the_plain_layout():
    encoder, seen = encoders.create("small", "none"), []
    prepare_convolutions(encoder, "mps")
    encoder.top[1].register_forward_hook(lambda layer, inputs, output: seen.append(inputs[0]))
    encoder(torch.randn(2, 3, 8, 32, 32).contiguous(memory_format=torch.channels_last_3d))
    assert all(tensor.is_contiguous() for tensor in (seen[0], *encoder.parameters()))
