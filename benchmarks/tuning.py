"""The PSNR of the settings that a search finds without the clean image and with it, and on a region alone."""

import coldpost
from benchmarks.data import clean_image, noisy_image

CASES = {"paper": "kermany_virus", "mild": "nih_chest", "poisson": "hannover_chest", "correlated": "commons_chest"}
STEPS = 2


def without_and_with_reference(condition: str, name: str) -> None:
    clean = clean_image(name)
    noisy = noisy_image(clean, condition)
    blind = coldpost.tune(noisy, steps=STEPS)
    print(f"{condition}, {name}: {len(blind.trials)} trials")
    informed = coldpost.tune(noisy, reference=clean, steps=STEPS)
    for label, values in ("without", blind.best.values), ("with", informed.best.values), ("default", {}):
        print(f"  {label}: {coldpost.denoise(noisy, reference=clean, **values).score:.2f} dB {values}", flush=True)


def from_a_region() -> None:
    """Every starting trial is carried over, not the best alone."""
    clean = clean_image("nih_chest", 768)
    noisy = noisy_image(clean, "poisson")
    print("poisson, nih_chest at 768 px, tuned without a reference on 192 px:")
    for trial in coldpost.tune(noisy, region=(250, 150, 192, 192), steps=0).trials:
        whole = coldpost.denoise(noisy, reference=clean, **trial.values).score
        print(f"  {trial.values}: {trial.score:.2f}% on the region, {whole:.2f} dB on the whole", flush=True)


if __name__ == "__main__":
    from_a_region()
    for case in CASES.items():
        without_and_with_reference(*case)
