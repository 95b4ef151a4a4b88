"""The number format and the batch size at which a device is fastest."""

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    features = torch.cpu.get_capabilities()
    return "bf16" if device.type == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16")) else "fp32"


def clips_a_pass(device: torch.device) -> int:
    """How many clips to give a network at once, when it does not train."""
    return 8 if device.type == "cpu" else 32
