import sys

import pytest
import torch
from support.commands import spawn
from support.reference import ROOT
from torch.utils._python_dispatch import TorchDispatchMode

from acan_train import encoders
from acan_train.contract import STEPPING, new_method, random_batch
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.recipes.recipe import Recipe
from acan_train.runtime.hardware import start_accelerator
from acan_train.training.stepper import Stepper


@pytest.mark.parametrize("name", STEPPING)
def test_a_step_never_reads_a_value_back_from_the_device(name):
    aten, used = torch.ops.aten, set()

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            used.add(function.overloadpacket)
            return function(*args, **(kwargs or {}))

    method = new_method(name)
    stepper, batch = Stepper(method, Recipe(), 10, start_accelerator("fp32")), random_batch(method)
    with Record():
        stepper(batch, 1)
    assert aten.convolution_backward in used
    assert not used & {aten._local_scalar_dense, aten.item, aten.nonzero, aten.masked_select, aten._unique2}


def test_the_step_benchmark_and_the_loss_tests_need_no_video_library():
    script = "import runpy, sys; sys.modules.update(av=None, decord=None, webdataset=None); "
    script += "[runpy.run_path(p) for p in ('../scripts/benchmark_step.py', 'conftest.py', 'train/test_losses.py')]"
    assert spawn(sys.executable, "-c", script + "; print('loaded')", cwd=ROOT / "tests") == "loaded\n"


def test_a_network_for_apples_mps_keeps_the_plain_layout():
    encoder, seen = encoders.create("small", "none"), []
    prepare_convolutions(encoder, "mps")
    encoder.top[1].register_forward_hook(lambda layer, inputs, output: seen.append(inputs[0]))
    encoder(torch.randn(2, 3, 8, 32, 32).contiguous(memory_format=torch.channels_last_3d))
    assert all(tensor.is_contiguous() for tensor in (seen[0], *encoder.parameters()))


def test_runs_of_different_precisions_follow_each_other_in_one_process():
    assert [start_accelerator(name).mixed_precision for name in ("bf16", "fp32", "bf16")] == ["bf16", "no", "bf16"]
