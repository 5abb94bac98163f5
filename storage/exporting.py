"""Make a copy of a model whose encoder runs on onnxruntime. The small layers above it stay in torch."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from amn_ner.network.encoders import OnnxEncoder
from amn_ner.network.layers import catching, watched
from amn_ner.storage.folder import ONNX_FILE, check_unused
from amn_ner.text.errors import UserError
from amn_ner.text.machine import import_extra

logger = logging.getLogger("amn_ner")


class _Outputs(nn.Module):
    """The last states for the network, and the layers that the solved memory reads."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        with catching() as layers:
            last = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return last, *(stacked for stacked in layers if stacked.shape[2])


def export_model(ner: Any, name: str, folder: Path, int8: bool) -> None:
    """Turn the pipeline of the model `name` into an export, and save it."""
    onnx, _, _ = (import_extra(package, "onnx") for package in ("onnx", "onnxruntime", "onnxscript"))
    check_unused(folder)
    model = ner.model
    if model.config.encoder_type == "onnx":
        raise UserError(f"{name} is an export already; name the model that it came from")
    if model.config.encoder_type == "bilstm" or model.config.retriever == "category":
        raise UserError("a model with the BiLSTM or the category retriever runs only in PyTorch")

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, _quiet():
        path, graph = Path(scratch, ONNX_FILE), _graph(model.float().encoder)
        if int8:
            # 7-bit weights cannot overflow the 16-bit sums of a CPU without VNNI.
            import_extra("onnxruntime.quantization", "onnx").quantize_dynamic(
                graph, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
            )
        else:
            onnx.save(graph, path)
        model.config.encoder_type, model.encoder = "onnx", watched(OnnxEncoder(), model.config)
        model.encoder.open(str(path))
        model.compute_dtype, model.memory = (
            None,
            replace(model.memory, solved=None),
        )  # the states are a little different now
        ner.save_pretrained(folder)
    logger.info("Exported the model to %s.", folder)


def _graph(encoder: Any) -> Any:
    encoder.set_attn_implementation("eager")
    input_ids, attention_mask = torch.ones(2, 2, 8, dtype=torch.long)
    axes = {0: "batch", 1: "length"}
    program = torch.onnx.export(
        _Outputs(encoder).eval(),
        (input_ids.clone(), attention_mask.clone()),
        input_names=["input_ids", "attention_mask"],
        output_names=["last_hidden_state", "states", "heads"],
        dynamic_shapes=(axes, axes),
        verbose=False,
    )
    assert program is not None
    proto = program.model_proto
    del proto.graph.value_info[:]  # the quantizer infers these shapes again, and stumbles on the exporter's
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with paths on this machine
    return proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantizer warn of things that no user can act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
