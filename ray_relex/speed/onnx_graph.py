"""A marker BERT as ONNX Runtime's own fused operators, which is the best that its graph optimiser can reach."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

from ray_relex.model.hardware import uses_int8
from ray_relex.speed.torch_peers import MarkerModel

_FUSED = "com.microsoft"


def export(model: Path, out: Path) -> None:
    """With int8 weights, and activations rounded at each step."""
    encoder = MarkerModel(model).encoder
    config, weights = encoder.config.to_dict(), {name: one.numpy() for name, one in encoder.state_dict().items()}
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """An input is the name of a value, or an array."""
        names = [given if isinstance(given, str) else f"c{len(nodes)}_{at}" for at, given in enumerate(inputs)]
        constants.extend(numpy_helper.from_array(a, n) for a, n in zip(inputs, names, strict=True) if a is not n)
        made = [f"n{len(nodes)}", "lengths"][:outputs]
        nodes.append(helper.make_node(operator, names, made, made[0], **attributes))
        return made[0]

    def norm(name: str) -> list[np.ndarray]:
        return [weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")]

    def product(states: str, name: str) -> str:
        return node("MatMul", states, weights[f"{name}.dense.weight"].T)

    def joined(states: str, residual: str, name: str) -> str:
        inputs = product(states, name), residual, *norm(name), weights[f"{name}.dense.bias"]
        return node("SkipLayerNormalization", *inputs, **normed)

    normed = {"domain": _FUSED, "epsilon": config["layer_norm_eps"]}
    tables = [weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")]
    states = node("EmbedLayerNormalization", "ids", "types", *tables, *norm("embeddings"), "mask", outputs=2, **normed)
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        weight, bias = (
            np.concatenate([weights[f"{layer}.attention.self.{role}.{part}"] for role in ("query", "key", "value")])
            for part in ("weight", "bias")
        )
        heads = config["num_attention_heads"]
        attended = node("Attention", states, weight.T, bias, "lengths", domain=_FUSED, num_heads=heads)
        states = joined(attended, states, f"{layer}.attention.output")
        wide = product(states, f"{layer}.intermediate"), weights[f"{layer}.intermediate.dense.bias"]
        states = joined(node("BiasGelu", *wide, domain=_FUSED), states, f"{layer}.output")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, ["b", "t"]) for name in ("ids", "types", "mask")]
    output = helper.make_tensor_value_info(states, TensorProto.FLOAT, ["b", "t", config["hidden_size"]])
    graph = helper.make_graph(nodes, "bert", inputs, [output], constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    exported = helper.make_model(graph, opset_imports=versions, ir_version=9)
    # Without VNNI, sums of 8-bit products overflow, so the weights get 7 bits.
    rounding: dict[str, Any] = {"reduce_range": not uses_int8(torch.device("cpu"), "auto")}
    rounding |= {"extra_options": {"DefaultTensorType": TensorProto.FLOAT}}
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # It advises running the optimiser first.
    try:
        quantize_dynamic(exported, out, ["MatMul", "Attention"], per_channel=True, **rounding)
    finally:
        logging.disable(disabled)
