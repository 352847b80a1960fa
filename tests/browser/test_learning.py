"""A prior from the upload of its images to its use."""

import numpy as np

from tests.learning.conftest import collection


def test_a_prior_is_learnt_named_found_again_and_used(dashboard, tmp_path):
    page = dashboard
    for index, image in enumerate(collection(5)):
        np.save(tmp_path / f"{index}.npy", image)
    page.upload(sorted(tmp_path.glob("*.npy")))
    page.view("Learn")
    page.type("Most iterations", 40)
    page.button("Learn from 5 images").dblclick()
    page.state("Learning finished")
    page.until(lambda: page.curve_lengths("held-out curve") == [2])
    page.type("Name", name := "<img src=x onerror=alert(1)>")
    page.shows(f"among your priors as “{name}”")

    page.open(page.tab.url).view("Denoise")
    page.choose("Learnt prior", name)
    page.click("Denoise")
    page.shows(f"Denoised under the learnt prior “{name}”.")

    page.view("Learn")
    file = page.download("Prior").path()
    page.click("Delete")
    page.click("Delete it")
    page.until(lambda: not page.field("Learnt prior").count())
    page.upload(file, "Upload a prior")
    page.shows("It gained")
    page.click("Delete")  # the server's other tests meet no prior
    page.click("Delete it")
    page.until(lambda: not page.field("Name").count())
