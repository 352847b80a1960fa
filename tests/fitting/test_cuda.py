from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from coldpost import Settings
from coldpost.fitting import step
from coldpost.settings import METHODS
from tests.support import final

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("error:CUDA graph capture failed"),
]
GPU = torch.device("cuda", 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preset", ["fast", "mini"])
def test_a_replayed_graph_trains_like_eager_steps(small, preset, method, monkeypatch):
    settings = Settings(preset, method, iterations=12)
    captured = final(small, settings, GPU)
    monkeypatch.setattr(step, "capture", lambda update: update)
    assert captured.score == pytest.approx(final(small, settings, GPU).score, abs=0.05)


def test_the_gpu_denoises_as_well_as_the_cpu(small):
    assert final(small, Settings(), GPU).score == pytest.approx(final(small, Settings()).score, abs=0.2)


def test_threads_capture_and_train_side_by_side(small):
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(lambda _: final(small, Settings(), GPU).score, range(8)))
    assert max(scores) - min(scores) < 0.05
