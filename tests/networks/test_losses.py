import pytest
import torch

from freqseg.networks.losses import dice_loss


def create_logits(row_count):
    logits = torch.full((1, 1, 100, 100), -20.0)
    logits[..., :row_count, :] = 20
    return logits


def test_a_larger_false_alarm_costs_clearly_more():
    empty_targets = torch.zeros(1, 1, 100, 100)
    losses = [
        float(dice_loss(create_logits(row_count), empty_targets)) for row_count in (0, 1, 2, 8)
    ]
    assert losses == pytest.approx([0, 1 / 3, 1 / 2, 4 / 5], abs=0.01)


def test_with_an_object_the_loss_is_one_minus_dice():
    truth = (create_logits(30) > 0).float()
    assert float(dice_loss(create_logits(10), truth)) == pytest.approx(0.5, abs=0.001)
