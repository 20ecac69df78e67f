"""A RoBERTa-base classifier in ONNX Runtime, int8, on one thread: inference alone."""

import time

import numpy as np

NAME = "FacebookAI/roberta-base"
BATCH_POSTS = 16


def posts_a_cpu_s(texts, folder):
    """The head is untrained, which changes nothing in the cost."""
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    pieces = sorted(
        AutoTokenizer.from_pretrained(NAME)(texts, truncation=True, max_length=128)["input_ids"], key=len
    )
    if not (file := folder / "roberta.int8.onnx").exists():
        model = AutoModelForSequenceClassification.from_pretrained(
            NAME, num_labels=3, attn_implementation="eager"
        )
        axes = {"ids": {0: "post", 1: "piece"}}
        example = (torch.tensor([pieces[0]] * 2),)
        torch.onnx.export(
            model.eval(),
            example,
            folder / "roberta.onnx",
            input_names=["ids"],
            dynamic_axes=axes,
            dynamo=False,
        )
        quantize_dynamic(folder / "roberta.onnx", file)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    batches = [pieces[first : first + BATCH_POSTS] for first in range(0, len(pieces), BATCH_POSTS)]
    padded = [np.array([ids + [1] * (len(batch[-1]) - len(ids)) for ids in batch]) for batch in batches]
    began_s = time.process_time()
    for ids in padded:
        session.run(None, {"ids": ids})
    return len(texts) / (time.process_time() - began_s)
