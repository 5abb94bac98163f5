"""The gold-type oracle. It reads the answers, so its scores are an experiment and never a result."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from amn_ner.evaluation.predictions import as_spans
from amn_ner.pieces_amn import cut
from amn_ner.pipeline_amn import AMNPipeline
from amn_ner.records_amn import Record, Span, UserError
from amn_ner.retrieval_amn import Retriever


def tag_with_gold_types(ner: AMNPipeline, gold: Sequence[Record]) -> list[list[Span]]:
    """Retrieve by each piece's gold types instead of the classifier's. Pieces with the same text pool theirs."""
    model, config = ner.model, ner.model.config
    if config.retriever != "category":
        raise UserError(f"the oracle needs a model trained with --retriever category, not {config.retriever}")
    labels: dict[tuple[int, ...], set[str]] = defaultdict(set)
    for record in gold:
        for piece in cut(record.text, config.max_length, config.overlap, config.sentence_ends):
            token_ids = ner.tokenizer(record.text[piece.start : piece.end], add_special_tokens=False)["input_ids"]
            inside = Span(piece.start, piece.end, "").overlaps
            labels[tuple(token_ids)].update(span.label for span in filter(inside, record.spans))

    def gold_types(token_ids: np.ndarray) -> np.ndarray:
        return np.array([label in labels[tuple(token_ids.tolist())] for label in config.types])

    honest, model.retriever = model.retriever, Retriever(config, model.memory, gold_types)
    try:
        return [as_spans(found) for found in ner([record.text for record in gold])]
    finally:
        model.retriever = honest
