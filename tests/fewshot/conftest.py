import pytest


@pytest.fixture(autouse=True)
def shorten_training(monkeypatch):
    monkeypatch.setattr("freqseg.fewshot.training.STEP_COUNT", 40)
