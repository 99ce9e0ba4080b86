"""Machines that we lack, with the queries for their devices patched. No test here needs a GPU."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
import transformers

import tsh
from tests.check_gpu import random_backbone
from tests.project import ROOT, run_in
from tsh.make import jobs, start
from tsh.models import devices
from tsh.models.language import training
from tsh.models.language.network import load_backbone
from tsh.models.trainer import Setup, make_trainer
from tsh.run import Run, fitting, launch
from tsh.run.settings import load_settings


@pytest.fixture
def machine(monkeypatch):
    def pretend(gpus, driver=True, cuda_build=True, bf16=True):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus and driver))
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bf16)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: cuda_build)
        monkeypatch.setattr(torch.version, "cuda", None)  # or a CUDA build would ask the cards for their kernels
        monkeypatch.setattr(sys, "platform", "linux")

    return pretend


def run_of(profile="full", **overrides):
    return Run("never-run", profile, load_settings(profile, overrides={"rationales": "template", **overrides}), ROOT)


def training_arguments(folder):
    return make_trainer(Setup(torch.nn.Linear(1, 1), [], [], dict, run_of().settings.flamingo.training), folder, 0).args


def test_apples_gpu_is_left_alone(machine, monkeypatch, tmp_path):
    machine(0)
    monkeypatch.setattr(transformers.training_args, "is_torch_mps_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert training_arguments(tmp_path).device.type == devices.device() == "cpu"


def test_a_mac_without_libomp_is_stopped_at_the_start(monkeypatch, tmp_path):
    (tmp_path / "xgboost.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(start, "sys", SimpleNamespace(platform="darwin", executable=sys.executable))
    with pytest.raises(tsh.InputError, match="libomp.dylib.*brew install libomp"):
        start.check_start(run_of("smoke"), ["02_insertion"])


def test_a_process_that_sees_several_gpus_splits_no_batch(machine, monkeypatch, tmp_path):
    machine(0)
    usual = transformers.TrainingArguments.__post_init__

    def on_four_gpus(self):
        usual(self)
        self._n_gpu = 4

    monkeypatch.setattr(transformers.TrainingArguments, "__post_init__", on_four_gpus)
    arguments = training_arguments(tmp_path)
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 1)


@pytest.mark.parametrize(
    ("profile", "asked", "expected"), [("full", None, 4), ("full", 1, 1), ("laptop", None, 1), ("laptop", 2, 2)]
)
def test_large_models_take_every_gpu_and_the_segmenter_one(machine, profile, asked, expected):
    machine(4)
    chosen = run_of(profile, processes=asked)
    configs = chosen.settings.flamingo, chosen.settings.model("flamingo-anchored")
    assert [launch.processes_for(chosen.settings, config) for config in configs] == [expected] * 2
    assert jobs._share_of_cores(chosen, notebooks=18)[0] == 1
    assert not launch.needs_torchrun(chosen.settings, chosen.settings.segmenter, None)


@pytest.mark.parametrize("notebook", ["05_flamingo", "08_classification", "09_segmenter", "14_anchoring", "15_length"])
@pytest.mark.parametrize(
    ("found", "remedy"),
    [
        ({"gpus": 1, "driver": False}, "Update the driver"),
        ({"gpus": 0, "cuda_build": False}, "make setup-gpu"),
        ({"gpus": 0}, "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_full_never_falls_back_to_the_cpu_and_says_why(machine, notebook, found, remedy):
    machine(**found)
    with pytest.raises(tsh.InputError, match=remedy):
        start.check_start(run_of(), [notebook])


@pytest.mark.parametrize(("changes", "message"), [({}, "no bf16"), ({"processes": 3}, "finds 2 GPUs")])
def test_what_the_gpus_lack_is_met_at_the_start(machine, changes, message):
    machine(2, bf16=False)
    with pytest.raises(tsh.InputError, match=message):
        start.check_start(run_of(**changes), ["05_flamingo"])


def test_a_cpu_trains_in_fp32_what_a_gpu_would_in_fp16(machine):
    for gpus, expected in (0, "fp32"), (1, "fp16"):
        machine(gpus)
        assert devices.training_precision("fp16") == expected


def test_a_backbone_is_checked_and_trains_without_the_hub(monkeypatch, tmp_path):
    sizes = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    random_backbone(sizes | {"model_type": "llama", "num_hidden_layers": 1}).save_pretrained(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda name: None)
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: pytest.fail("It asked for kernels."))
    assert not load_backbone(str(tmp_path))[0].train().use_kernels
    offline = run_of(needs_gpu=False, flamingo={"backbone": str(tmp_path)})
    start.check_start(offline, ["05_flamingo"])
    (tmp_path / "model.safetensors").unlink()  # as when only its settings were ever downloaded
    launch._check_backbone.cache_clear()
    with pytest.raises(tsh.InputError, match="hf download"):
        start.check_start(offline, ["05_flamingo"])


@pytest.mark.slow
def test_two_processes_share_the_batches_and_refuse_to_resume_the_steps_of_one(tmp_path, monkeypatch):
    class Kill(transformers.TrainerCallback):
        def on_save(self, *args, **kwargs):
            raise KeyboardInterrupt

    def alone(config, bench, folder, seed, rationales):
        training.train(config, bench, folder, seed, rationales, [Kill()])

    one, two = run_in(tmp_path), run_in(tmp_path, processes=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "_train_here", alone)
        one.fit("itformer", one.settings.itformer)
    with pytest.raises(tsh.InputError, match="began with 1 processes in all, and now has 2"):
        two.fit("itformer", two.settings.itformer)
    record = two.fit("flamingo", two.settings.model("flamingo")).record
    assert (record["processes"], record["samples"], record["history"][-1]["step"]) == (2, 40, 2)


@pytest.mark.slow
def test_a_second_node_joins_when_it_comes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = f"--rdzv-endpoint=127.0.0.1:{free.getsockname()[1]}"
    run = run_in(tmp_path, torchrun=["--nnodes=2", "--rdzv-backend=c10d", meeting, "--local-addr=127.0.0.1"])
    program = "import sys, pathlib, tsh.run.join as node; node.join(pathlib.Path(sys.argv[1]))"
    with ThreadPoolExecutor(1) as first_node:
        fitted = first_node.submit(run.fit, "anchored", run.settings.model("flamingo-anchored"))
        time.sleep(10)
        assert not fitted.done()
        with subprocess.Popen([sys.executable, "-c", program, run.store.folder], cwd=ROOT) as second_node:
            try:
                assert fitted.result().record["processes"] == 2
            finally:
                second_node.kill()
    assert not (run.store.folder / launch.INVITATION).exists()


def test_nodes_wait_a_day_for_each_other(monkeypatch):
    from torch.distributed.run import config_from_args, parse_args

    monkeypatch.setattr(launch.subprocess, "Popen", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        launch.torchrun("job", 1, ["--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=node1:29400"])
    limits = config_from_args(parse_args(launch.subprocess.Popen.call_args.args[0][3:]))[0].rdzv_configs
    assert int(limits["join_timeout"]) == int(limits["read_timeout"]) == 86_400


@pytest.mark.parametrize(("notebooks", "expected"), [(18, (4, 2)), (2, (2, 4)), (1, (1, 4))])
def test_small_notebooks_share_the_cores_that_the_job_was_given(machine, monkeypatch, notebooks, expected):
    machine(0)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr(jobs.psutil, "virtual_memory", lambda: SimpleNamespace(available=1e11))
    assert jobs._share_of_cores(run_of("smoke"), notebooks) == expected
