"""The logic of `make check-gpu`, on the CPU and at small sizes."""

import pytest
import torch

from tsh.models import trainer
from tsh.models.language.network import SeriesLM
from tsh.run import check_gpu
from tsh.run.settings import load_settings

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
BACKBONES = {name: shape | SIZES | check_gpu._SHALLOW for name, shape in check_gpu.BACKBONES.items()}
FEW = {"training": {"batch": 2}, "scoring": {"batch": 2}}
SETTINGS = load_settings(
    "smoke", overrides={"flamingo": FEW, "itformer": FEW, "anchored": {"flamingo": FEW, "itformer": FEW}}
)


def test_without_a_gpu_it_says_so_and_stops(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="needs a CUDA GPU, and has checked nothing"):
        check_gpu.main()


@pytest.mark.slow
def test_every_architecture_is_tried_at_each_precision_and_length(capsys):
    trials, lengths = check_gpu.check(SETTINGS, BACKBONES)
    assert check_gpu.report(trials, lengths), capsys.readouterr().out
    assert len(trials) == 5 * 3 + 2 and list(trials.query("resumed == 'yes'").model) == list(trials.model.unique())
    assert ((trials.loss == trials["CPU's loss"]) == (trials.precision != "bf16")).all()  # a CPU has no fp16
    assert list(lengths["length (s)"]) == ["2.56", "10"] * 6 + ["10"] and (lengths["scoring (s)"] > 0).all()


@pytest.mark.slow
def test_a_training_that_starts_over_instead_of_resuming_fails(monkeypatch, capsys):
    monkeypatch.setattr(trainer, "_last_saved", lambda folder: None)
    assert not check_gpu.report(*check_gpu.check(SETTINGS, {}, ["segmenter"]))
    assert "1 of these failed" in capsys.readouterr().out


@pytest.mark.slow
def test_a_wrong_loss_fails_and_a_length_that_does_not_fit_is_only_reported(monkeypatch):
    forward = SeriesLM.forward

    def faulty(self, ids, question, signals, labels):
        if len(signals[0]) < 500:
            raise torch.OutOfMemoryError
        loss = forward(self, ids, question, signals, labels)["loss"]
        return {"loss": loss * (1.1 if torch.is_autocast_enabled("cpu") else 1)}

    monkeypatch.setattr(SeriesLM, "forward", faulty)
    trials, lengths = check_gpu.check(SETTINGS, BACKBONES, ["itformer"])
    assert list(trials.status) == ["ok", "FAILED: the losses differ", "ok"]
    assert list(lengths.status) == ["out of memory", "ok"]
