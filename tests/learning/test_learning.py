"""What a learnt prior gains, and what it must not harm. They share one prior, and so one file and one worker."""

import json
import zipfile
from contextlib import closing

import numpy as np
import pytest

import coldpost
from benchmarks.subjects import weave
from coldpost.errors import PriorError, SettingsError
from coldpost.evaluation.metrics import coverage
from coldpost.fitting import learnt_prior
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.networks.priors import PHANTOMS
from coldpost.notices import codes
from tests.learning.conftest import LEVEL, MARK, collection, specimen
from tests.support import rms, with_noise


def decibels(worse, better):
    return 20 * np.log10(rms(worse) / rms(better))


def test_it_gains_what_it_says_on_an_unseen_image_with_honest_intervals(prior):
    clean, noise = specimen(0)
    default, learnt = (coldpost.denoise(clean + noise, prior=each) for each in (None, prior))
    gain = decibels(default.mean - clean, learnt.mean - clean)
    assert gain > 2
    assert prior.gain == pytest.approx(gain, rel=0.35)
    assert 0.84 < coverage(learnt.std, learnt.mean - clean) < 0.95
    assert (codes(default.warnings), learnt.warnings) == (["grain-kept"], ())
    assert learnt.prior.name == "learnt"


@pytest.mark.parametrize("lesion", ["bright", "dark", "missing struts"])
def test_a_lesion_that_no_image_had_is_kept(prior, lesion):
    clean, noise = specimen(1)
    inside = np.tile(np.hypot(*(np.indices((64, 64)) - 32)) < 5, (2, 2))
    change = inside * {"bright": 2 * LEVEL, "dark": -2 * LEVEL, "missing struts": 0.3 - clean}[lesion]

    def kept(used):
        with_it, without = (coldpost.denoise(clean + noise + each, prior=used) for each in (change, 0))
        assert (with_it.prior.name == "learnt") == (used is prior)
        return np.vdot(with_it.mean - without.mean, change) / np.vdot(change, change)

    assert kept(prior) > kept(None) - 0.05


def test_what_every_image_had_does_not_appear_in_one_that_lacks_it(prior):
    pairs = [specimen(seed) for seed in range(4)]
    errors = [coldpost.denoise(clean + noise, prior=prior).mean - clean for clean, noise in pairs]
    assert abs(np.mean(errors, 0)[MARK > 0].mean()) < 0.05 * MARK.max()


def test_a_part_that_is_unlike_the_collection_is_left_to_the_general_prior(prior, chest):
    clean, noise = specimen(0)
    clean[:, 88:] = 0.2 + 0.6 * chest[64:192, 60:100]
    default, learnt = (coldpost.denoise(clean + noise, prior=each).mean - clean for each in (None, prior))
    assert decibels(default[:, :80], learnt[:, :80]) > 2
    assert decibels(default[:, 104:], learnt[:, 104:]) > -1


@pytest.mark.parametrize(("level", "cause"), [(LEVEL, "does not gain here"), (0.02, "this image's noise is 0.0")])
def test_on_another_protocol_it_says_so_and_is_the_default(prior, chest, level, cause):
    noisy = with_noise(chest[:128, :128], level)
    default, asked = (coldpost.denoise(noisy, prior=each) for each in (None, prior))
    np.testing.assert_array_equal([asked.mean, asked.std], [default.mean, default.std])
    assert (asked.warnings[0].code, cause in asked.warnings[0]) == ("prior-unsuited", True)


def test_where_nothing_is_gained_it_says_so_and_is_the_default(chest):
    images = [with_noise(chest[:96, 20 * place :][:, :96], 0.05, place) for place in range(5)]
    prior = coldpost.learn(images[1:], iterations=4)
    assert (prior.gain, "gained nothing" in str(prior)) == (0, True)
    default, asked = (coldpost.denoise(images[0], prior=each) for each in (None, prior))
    np.testing.assert_array_equal(asked.mean, default.mean)
    assert codes(asked.warnings) == ["prior-gained-nothing"]


def test_a_series_gains_too(prior):
    clean, noise = np.swapaxes([specimen(seed) for seed in range(3)], 0, 1)
    default, learnt = (coldpost.denoise_series(clean + noise, prior=each) for each in (None, prior))
    assert decibels(default.mean - clean, learnt.mean - clean) > 2
    assert 0.84 < coverage(learnt.std, learnt.mean - clean) < 0.95


def test_references_teach_it_and_may_be_noisy():
    pairs = [specimen(seed) for seed in range(100, 108)]
    repeats = [with_noise(clean, LEVEL / 2, seed) for seed, (clean, _) in enumerate(pairs)]
    prior = coldpost.learn(collection(8), repeats, iterations=80)
    clean, noise = specimen(0)
    default, learnt = (coldpost.denoise(clean + noise, prior=each).mean for each in (None, prior))
    assert decibels(default - clean, learnt - clean) > 1
    assert prior.learnt_from.levels == pytest.approx((LEVEL, LEVEL), rel=0.05)


def test_noise_that_follows_a_fine_texture_is_not_inverted():
    """Its level is read as even, and so too high between the threads."""
    rng = np.random.default_rng(0)
    clean = [weave(rng, 128) for _ in range(9)]
    *images, new = (rng.poisson(200 * each) / 200 for each in clean)
    result = coldpost.denoise(new, prior=coldpost.learn(images, iterations=160))
    between = clean[-1] < 0.35
    assert np.corrcoef((result.mean - clean[-1])[between], (new - clean[-1])[between])[0, 1] > -0.1
    assert coverage(result.std, result.mean - clean[-1]) > 0.84


def test_the_lesion_test_repeats_the_fit_under_the_same_prior(prior):
    noisy, disc = sum(specimen(0)), (60, 60, 8, 0.2)
    result = coldpost.denoise(noisy, prior=prior)
    assert result.prior.digest == prior.digest
    own = coldpost.measure(noisy, result, lesion=disc, prior=prior)["lesion_kept"].result
    again = coldpost.measure(noisy, lambda pixels: coldpost.denoise(pixels, prior=prior).mean, lesion=disc)
    assert own == pytest.approx(again["lesion_kept"].result, rel=0.01)
    with pytest.raises(SettingsError, match="give it as prior"):
        coldpost.measure(noisy, result, lesion=disc)


def test_a_fit_goes_on_under_its_own_prior_alone(prior):
    noisy = sum(specimen(0))
    first = coldpost.denoise(noisy, prior=prior)
    assert coldpost.denoise(noisy, prior=prior, start=first, temperature=1e-5).settings.earlier
    with pytest.raises(SettingsError, match="another prior"):
        coldpost.denoise(noisy, start=first)
    with pytest.raises(SettingsError, match="fast or best"):
        coldpost.denoise(noisy, prior=prior, preset="untrained")


def test_the_file_gives_the_same_pixels_and_holds_no_image(prior, tmp_path):
    prior.save(tmp_path / "protocol.npz")
    noisy = sum(specimen(0))
    np.testing.assert_array_equal(
        *(coldpost.denoise(noisy, prior=each).mean for each in (prior, tmp_path / "protocol.npz"))
    )
    with np.load(tmp_path / "protocol.npz", allow_pickle=False) as arrays:
        assert {name: each.size for name, each in arrays.items()} == {"coldpost_prior": 1, "mean": len(PHANTOMS.mean)}
        described = json.loads(arrays["coldpost_prior"].item())
    assert (described["format"], described["learnt_from"]["images"]) == (1, 12)


def test_a_bad_file_gets_its_cause(prior, tmp_path, monkeypatch):
    path, content = tmp_path / "protocol.npz", prior.encoded()

    def refused(cause):
        with pytest.raises(PriorError, match=cause):
            coldpost.denoise(np.eye(32), prior=path)

    refused("cannot be read")
    for spoilt in content[:-999], content[:5000] + bytes(99) + content[5099:]:
        path.write_bytes(spoilt)
        refused("is damaged")
    path.write_text("Dear colleague")
    refused("is no prior")
    np.savez(path, mean=prior.mean)
    refused("is no prior")
    path.write_bytes(content)
    arrays = dict(np.load(path))
    for mean in prior.mean[1:], prior.mean * np.nan, np.array([print]), np.zeros(10**7, np.float16):
        np.savez_compressed(path, **arrays | {"mean": mean})
        assert zipfile.is_zipfile(path)
        refused("is damaged")
    path.write_bytes(content)
    monkeypatch.setattr(learnt_prior, "FORMAT", 0)
    refused("newer coldpost")
    with path.open("wb") as file:
        file.truncate(learnt_prior.MAX_PRIOR_BYTES + 1)
    refused("too large")


def test_a_run_that_used_a_prior_reopens_after_its_file_is_gone(prior, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prior.save("protocol.npz")
    np.save("new.npy", noisy := sum(specimen(0)))
    assert command("denoise", "new.npy", "--prior", "protocol.npz", "-o", "out").returncode == 0
    assert "already finished" in command("denoise", "new.npy", "--prior", "protocol.npz", "-o", "out").stderr
    assert command("denoise", "new.npy", "-o", "out").returncode == 1
    (tmp_path / "protocol.npz").unlink()
    (record,) = coldpost.list_runs()
    run = coldpost.open_run(record.id)
    np.testing.assert_array_equal(run.outcome.mean, coldpost.denoise(noisy, prior=prior).mean)
    with closing(Service(Store(None), "cpu")) as service:
        (job := service.submit(run.work)).done.wait()
    np.testing.assert_array_equal(job.run.outcome.mean, run.outcome.mean)
