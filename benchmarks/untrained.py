"""The untrained preset under the paper's noise: `untrained [quality] [effect] [search]`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

import coldpost
from benchmarks.data import NAMES, clean_image, noisy_image
from coldpost.cores import cpu_count
from coldpost.evaluation import metrics

CLEAN = clean_image("kermany_virus")
NOISY = noisy_image(CLEAN, "paper")


def quality() -> None:
    def row(name: str) -> dict[str, float]:
        clean = clean_image(name)
        result = coldpost.denoise(noisy_image(clean, "paper"), reference=clean, preset="untrained")
        return {"psnr": result.score, "coverage": metrics.coverage(result.std, result.mean - clean)}

    with ThreadPoolExecutor(cpu_count()) as pool:
        table = pd.DataFrame(pool.map(row, NAMES), index=NAMES)
    print(table.round(2), table.mean().round(2), sep="\n")


def effect() -> None:
    variants = ["mfvi", {"temperature": 1 / CLEAN.size}, {"temperature": 1e-8}, "dip", "sgld", "mc-dropout"]
    table = coldpost.compare(NOISY, reference=CLEAN, preset="untrained", variants=variants, seeds=1)
    rows = {label: {name: spread.mean for name, spread in each.items()} for label, each in table.summary().items()}
    print(pd.DataFrame(rows).T.round(4).to_string())


def search() -> None:
    """From poor settings, so that the search cannot lean on the defaults."""
    for reference in CLEAN, None:
        study = coldpost.tune(
            NOISY, reference=reference, preset="untrained", temperature=3e-8, prior_scale=0.05, steps=3
        )
        psnr = coldpost.denoise(NOISY, reference=CLEAN, preset="untrained", **study.best.values).score
        print(f"{study.score_name}: {len(study.trials)} trials, best {study.best.values}, {psnr:.2f} dB", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["quality", "effect", "search"]:
        {"quality": quality, "effect": effect, "search": search}[part]()
