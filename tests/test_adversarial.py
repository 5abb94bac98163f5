from dataclasses import replace

import pytest
import torch
from helpers import STORIES, load, spans, train

from amn_ner.training.adversarial import adversarial_passes
from amn_ner.training.recipes import RECIPES


def losses_and_moves(size, scale=1.0):
    torch.manual_seed(0)
    table = torch.nn.Embedding(5, 3)
    before, losses, moves = table.weight.detach().clone(), [], []
    for _ in adversarial_passes(table, size):
        loss = table(torch.tensor([1, 3])).square().sum()
        (scale * loss).backward()
        losses.append(loss.item())
        moves.append((table.weight - before).norm().item())
    assert torch.equal(table.weight, before)
    return losses, moves


def test_the_second_pass_is_uphill_by_the_size_whatever_the_scale_of_the_loss():
    (clean, perturbed), moves = losses_and_moves(0.5, scale=1024.0)
    assert perturbed > clean and moves == pytest.approx([0, 0.5])


def test_there_is_no_second_pass_without_a_size_and_no_move_after_an_overflow():
    assert losses_and_moves(0)[1] == [0]
    assert losses_and_moves(0.5, scale=float("inf"))[1] == [0, 0]


def test_adversarial_training_learns_and_gives_other_weights(encoder, stories, tmp_path, monkeypatch):
    tables = []
    for size in (0, 0.1):
        monkeypatch.setitem(RECIPES, "small", replace(RECIPES["small"], adversarial_size=size))
        ner = load(train(encoder, stories, tmp_path / str(size), "--recipe", "small", "--max_train_steps", 60))
        assert spans(ner(STORIES[0]["text"])) == spans(STORIES[0]["entities"])
        tables.append(ner.model.encoder.get_input_embeddings().weight)
    assert not torch.equal(*tables)
